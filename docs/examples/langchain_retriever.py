"""A LangChain retriever on a shardrank index: python langchain_retriever.py INDEX "a query" """

import sys
from typing import Any

from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever

from shardrank.cluster import Index


class ShardrankRetriever(BaseRetriever):
    index: Index
    k: int = 4

    def _get_relevant_documents(self, query: str, **_: Any) -> list[Document]:
        return [
            Document(hit.fields["text"], id=hit.id, metadata={"score": hit.score})
            for hit in self.index.search(query, self.k)
        ]


if __name__ == "__main__":
    with Index.open(sys.argv[1], runtime="threads") as index:
        for document in ShardrankRetriever(index=index).invoke(sys.argv[2]):
            print(document.id, document.page_content[:80])
