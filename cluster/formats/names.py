"""What are fields usually called?"""

ID_NAMES = ("_id", "id", "docid", "doc_id", "docno", "pid")
TEXT_NAMES = (
    "title", "name", "headings", "text", "contents", "content", "body", "abstract",
    "description", "passage", "segment",
)  # fmt: skip
QUERY_ID_NAMES = ("_id", "id", "qid", "query_id", "queryid", "topic_id")
QUERY_TEXT_NAMES = ("text", "query", "question", "query_text", "title", "contents", "vector")
