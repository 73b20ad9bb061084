import base64
import itertools
import random
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foundation.llm.similarity import embeddings, ranking
from foundation.llm.similarity.ranking import passages
from foundation.llm.similarity.words import Postings, codes_of, content_words, word_overlap
from foundation.text import estimate_tokens
from tests.real_models import real_embedder

pytestmark = pytest.mark.standalone

THINGS = ["order", "customer", "cart", "shipment", "coupon", "review", "address", "refund", "parcel", "store"]
BULKS = {
    "api/{0}_{1}.py": "def list_{0}_{1}(request):\n    items = {0}.objects.filter(owner=request.user)\n"
    "    logger.info('listing {0}')\n    return JsonResponse(serialize(items), status=200)\n",
    "ui/{0}{1}.jsx": "function Show{1}({{ {0} }}) {{\n  const [open, setOpen] = useState(false);\n"
    "  return <button onClick={{toggle}}>{{{0}.label}}</button>;\n}}\n",
}
ADVICE = [
    *("paginate the list of items", "filter objects by owner", "log each request", "check the user first"),
    *("return a JSON response with a status", "serialize items lazily", "keep state in one useState"),
    *("give each button a label", "toggle open on click", "show a spinner while it loads"),
]
LAST_FILES = {
    "Migrations that add a NOT NULL column need a default": (
        "db/0042.sql",
        "ALTER TABLE plans ADD COLUMN tier varchar(20) NOT NULL;",
    ),
    "Pin base images in Dockerfiles instead of using latest": (
        "Dockerfile",
        "FROM python:latest\nCOPY . /app",
    ),
    "Hash passwords with argon2 or bcrypt": (
        "auth.py",
        "digest = hashlib.md5(password.encode()).hexdigest()",
    ),
    "S3 buckets must stay private": (
        "main.tf",
        'resource "aws_s3_bucket" "exports" {\n  acl = "public-read"\n}',
    ),
}
# The ones looked for come last, so that a tie wins them nothing.
LESSONS = [
    *(
        f"Every {thing} {kind} should {advice}"
        for thing, kind, advice in itertools.product(THINGS, ["view", "page", "function"], ADVICE)
    ),
    *LAST_FILES,
]


@pytest.fixture(scope="module")
def model():
    """The real embedder, remembering texts that it has seen, since the diffs below share their bulk."""
    real = real_embedder()
    one = cache(lambda text: real.embed([text])[0])
    return SimpleNamespace(embed=lambda texts: np.array([one(text) for text in texts]))


@pytest.fixture(params=["by meaning", "by words"])
def rank(request):
    embedder = request.getfixturevalue("model") if request.param == "by meaning" else None

    def ranked(text, candidates):
        scores = relevance(text, candidates, embedder and embedder.embed(candidates), embedder)
        assert scores.shape == (len(candidates),)
        assert np.isfinite(scores).all()
        return [candidates[index] for index in np.argsort(-scores, kind="stable")]

    return ranked


def relevance(text, candidates, vectors, embedder):
    postings = Postings().adding({row: codes_of(content_words(each)) for row, each in enumerate(candidates)})
    return ranking.relevance(text, postings, len(candidates), vectors, embedder)


def diff(path, body):
    added = "".join(f"+{line}\n" for line in body.splitlines())
    return f"diff --git a/{path} b/{path}\n--- /dev/null\n+++ b/{path}\n{added}"


def long_diff(path):
    return "".join(
        diff(path.format(thing, file), "".join(BULKS[path].format(thing, n) for n in range(12)))
        for thing, file in itertools.product(THINGS, range(4))
    )


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(st.tuples(st.text() | st.sampled_from(["\n", "\n# ", ". ", "\ud800"]), st.integers(1, 200))))
def test_passages_keep_everything_but_blanks_in_order(runs):
    text = "".join(run * times for run, times in runs)
    pieces = passages(text)
    assert "".join("".join(pieces).split()) == "".join(text.split())
    assert all(0 < len(piece) <= embeddings.MAX_CHARACTERS for piece in pieces)


def test_passages_end_at_line_ends():
    lines = [f"Line {number} says something brief." for number in range(200)]
    assert [line for piece in passages("\n".join(lines)) for line in piece.splitlines()] == lines


def test_each_file_of_a_diff_starts_a_passage():
    files = [diff(path, body) for path, body in LAST_FILES.values()]
    assert passages("".join(files)) == [file.strip() for file in files]


@pytest.mark.parametrize(
    "text",
    [
        "One long line of ordinary prose, going on and on. " * 100,
        "a[i]={b:(c+1)*d};" * 300,
        "添加非空列的迁移需要默认值。" * 200,
        "데이터베이스 열을 삭제할 땐 백업을 확인합니다 " * 200,
        "Миграции требуют значения по умолчанию " * 100,
        base64.b64encode(random.Random(0).randbytes(4000)).decode(),
    ],
    ids=["prose", "minified", "Chinese", "Korean", "Russian", "base64"],
)
def test_the_embedder_reads_each_passage_whole(text):
    tokenizer = real_embedder()._tokenizer
    assert max(len(tokenizer.encode(piece, truncation=None)) for piece in passages(text)) <= 256


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("The migrations", "migrating"),
        ("queries", "query"),
        ("pinned classes", "pin a class"),
        ("cached addresses", "caching the address"),
        ("parseHTTPResponse", "parse_http_response"),
        ("userIDs", "user id"),
        ("Café", "cafe"),
    ],
)
def test_forms_of_a_word_count_as_one(one, other):
    assert content_words(one) == content_words(other) != set()


def test_stop_words_are_not_content():
    assert content_words("It should not be that, and you don't.") == set()


def test_words_are_found_in_any_script():
    assert content_words("数据库") < content_words("备份数据库之后")
    assert content_words("हिन्दी भाषा") == {"हिन्दी", "भाषा"}


def test_a_rare_shared_word_counts_for_more_than_a_common_one():
    scores = word_overlap("invoice report", ["sales report", "sales invoice", "weekly report", "holiday"])
    assert scores[1] > scores[0] > scores[3] == 0


@pytest.mark.parametrize("bulk", BULKS)
@pytest.mark.parametrize("lesson", LAST_FILES)
def test_a_lesson_for_the_last_file_of_a_long_diff_is_among_the_best_thirty(rank, bulk, lesson):
    text = long_diff(bulk) + diff(*LAST_FILES[lesson])
    assert text.count("\n") > 2000
    assert lesson in rank(text, LESSONS)[:30]


def test_the_main_subject_keeps_places_when_many_odd_files_compete(rank):
    lesson = "List endpoints filter objects by the request user and serialize items into a JsonResponse"
    tools = [f"tool{number}" for number in range(40)]
    text = long_diff("api/{0}_{1}.py") + "".join(diff(f"{tool}.cfg", tool) for tool in tools)
    assert lesson in rank(text, [*(f"Ask before changing {tool}" for tool in tools), lesson])[:10]


def test_a_short_text_ranks_its_own_lesson_first(rank):
    assert rank("How should we store a password?", LESSONS)[0].startswith("Hash passwords")


def test_meaning_finds_a_lesson_that_shares_no_word(model):
    lessons = ["Keep puppies away from chocolate", "Quote prices in euros"]
    scores = relevance("My dog ate some sweets", lessons, model.embed(lessons), model)
    assert scores[0] > scores[1]
    assert not relevance("My dog ate some sweets", lessons, None, None).any()


def test_only_so_much_of_a_huge_text_is_embedded():
    read = []
    counter = SimpleNamespace(embed=lambda texts: read.extend(texts) or np.ones((len(texts), 2)))
    relevance(" ".join(f"word{number}" for number in range(20_000)), ["a lesson"], np.ones((1, 2)), counter)
    assert 0 < sum(map(estimate_tokens, read)) <= 10_000


@pytest.mark.parametrize(("text", "candidates"), [("", ["a lesson"]), ("text", []), ("?!", ["", "the"])])
def test_empty_texts_and_lists_can_be_ranked(rank, text, candidates):
    assert len(rank(text, candidates)) == len(candidates)
