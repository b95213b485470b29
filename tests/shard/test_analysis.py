import random

import pytest
import regex

from shardrank.shard.analysis.analyzers import analyzer_named
from shardrank.shard.analysis.plain_words import plain_word_finder
from shardrank.shard.analysis.tokenizer import Tokenizer
from shardrank.shard.analysis.words import fold, lucene_words
from shardrank.shard.kernels.strings import Strings
from support import DATA, needs_data


@pytest.mark.parametrize(
    ("name", "text", "terms"),
    [
        ("english", "The Cat’s running, and CAFÉS!", "cat run cafe"),
        (
            "english",
            "cafe\u0301 Straße ﬁnal Ｗｉｄｅ co\u00adop Łódź",
            "cafe strass final wide coop lodz",
        ),
        (
            "english",
            "3.14 1,000 a.b a-b foo_bar can't v1.2.3",
            "3.14 1,000 a.b b foo_bar can't v1.2.3",
        ),
        ("english", "我爱北京 x京 abc東京", "我爱 爱北 北京 x 京 abc 東京"),
        ("english", "мой हिन्दी がぎ ___ ?!", "мой हिन्दी がぎ"),
        ("standard", "The Cat's CAFÉS", "the cat's cafes"),
        ("anserini", "The Cat's generalizations us Cafés 北京", "cat gener us café 北 京"),
        ("whitespace", "The  Cat's\u00a0a-b,\tX", "The Cat's a-b, X"),
    ],
)
def test_terms(name, text, terms):
    assert analyzer_named(name).terms(text) == terms.split()


@pytest.mark.parametrize("name", ["english", "standard", "anserini", "whitespace"])
def test_cutting_into_chunks_changes_no_term_and_no_position(name):
    analyzer, generator = analyzer_named(name), random.Random(1)
    pieces = [*"aB1_.,:;'\"-/ \n\x00é’北カא\u0301\u00ad\u200b", "the", "'s", "running", "x" * 20]
    texts = ["".join(generator.choices(pieces, k=generator.randrange(12))) for _ in range(4000)]
    tokenizer = Tokenizer(analyzer)
    for part in texts[:9], texts[9:]:
        tokens = tokenizer.tokenize(Strings.of(part), positions=True)
        names = tokenizer.terms.to_list()
        found = iter(zip(tokens.positions.tolist(), tokens.terms.tolist(), strict=True))
        for text, length in zip(part, tokens.lengths, strict=True):
            ours = [(place, names[term]) for place, term in (next(found) for _ in range(length))]
            # The space keeps the analyzer off its shortcut for plain words.
            whole = analyzer.analyze([text + " "])[0]
            assert ours == [(place, term) for place, term in enumerate(whole) if term], repr(text)


@pytest.mark.parametrize("name", ["english", "anserini", "russian"])
def test_the_shortcut_for_plain_words_follows_the_rules_in_any_script(name):
    find_words, generator = analyzer_named(name).find_words, random.Random(2)
    letters = [c for c in map(chr, [*range(0x3400), *range(0xF900, 0x10000)]) if c.isalnum()]
    plain_word, taken = plain_word_finder(find_words), 0
    for place, letter in enumerate(letters):
        near = letters[max(place - 40, 0) : place + 40]
        text = [
            letter,
            generator.choice(near),
            generator.choice([*"a1éΣİא", generator.choice(letters)]),
        ]
        generator.shuffle(text)
        if word := plain_word(text := "".join(text) + generator.choice(["", ".", ",:"])):
            assert [word] == find_words(text), ascii(text)
            assert name != "english" or word == fold(text.rstrip(".,:"))
            taken += 1
    assert taken > len(letters) // 3


@needs_data
def test_word_breaks_follow_unicode():
    checked = 0
    for line in (DATA / "formats/unicode/WordBreakTest.txt").read_text("utf-8").splitlines():
        segments = [
            "".join(chr(int(code, 16)) for code in segment.split("×"))
            for segment in line.split("#")[0].split("÷")
            if segment.strip()
        ]
        if segments and not regex.search(r"[\p{Extended_Pictographic}\u2701]", "".join(segments)):
            wordy = r"[\p{WB=ALetter}\p{WB=Hebrew_Letter}\p{WB=Numeric}\p{WB=Katakana}]"
            expected = [
                part.lower().replace("’", "'") for part in segments if regex.search(wordy, part)
            ]
            assert lucene_words("".join(segments)) == expected, line
            checked += 1
    assert checked > 1500


@pytest.mark.parametrize("unit", ["_", "a.", "a'", "\u0301", "北", "_\u0301", "1,"])
def test_a_long_run_of_one_thing_takes_linear_time(unit):
    assert len(analyzer_named("english").terms("é " + unit * 200_000)) >= 1
