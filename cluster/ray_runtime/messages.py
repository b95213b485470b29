"""In what form do requests and answers travel? As msgpack: Ray passes bytes on without pickling."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args, get_type_hints

import numpy as np
from msgspec import Raw, msgpack

from ...shard.requests import Request, Segments
from ...shard.shard import Found

# Beyond this, Ray's own way with arrays is quicker, since it does not copy them.
_MOST_HITS_AS_BYTES = 1 << 15


def _encode_array(array: Any) -> Any:
    return array.shape, array.dtype.str, array.tobytes()


def _decode_array(_: type, encoded: Any) -> Any:
    return np.ndarray(encoded[0], encoded[1], bytearray(encoded[2]))


_encode = msgpack.Encoder(enc_hook=_encode_array).encode
_ANSWERS = {
    kind: msgpack.Decoder(get_type_hints(kind.answer)["return"], dec_hook=_decode_array)
    for kind in get_args(Request)
}
unpack_request = msgpack.Decoder(tuple[Segments, Request], dec_hook=_decode_array).decode


def pack_requests(shards: Sequence[Segments], requests: Mapping[int, Request]) -> dict[int, bytes]:
    """A request that goes to several shards is encoded once."""
    distinct = {id(request): request for request in requests.values()}
    encoded = {key: Raw(_encode(request)) for key, request in distinct.items()}
    return {n: _encode((shards[n], encoded[id(request)])) for n, request in requests.items()}


def pack_answer(answer: Any) -> Any:
    is_large = isinstance(answer, Found) and len(answer.hits.scores) > _MOST_HITS_AS_BYTES
    return answer if is_large else _encode(answer)


def unpack_answer(request: Request, packed: Any) -> Any:
    if isinstance(packed, Exception):
        raise packed
    return _ANSWERS[type(request)].decode(packed) if isinstance(packed, bytes) else packed
