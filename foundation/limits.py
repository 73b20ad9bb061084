"""Limits on sizes, in characters unless named otherwise. docs/configuration.md lists them."""

NAME = 80
TITLE = 200
BRIEF = 200_000
CRITERIA = 10_000
MISSION = 20_000
MESSAGE = 20_000
NOTE = 4_000
# A follow-up leaves room in its brief for the earlier turns.
FOLLOW_UP = 180_000
THREAD_TOKENS = 4_000
# A lesson's situation, and one phrase, pattern or question of its check.
WHEN = 200
PHRASE = 200
PHRASES_A_CHECK = 50
OUTPUT = 200_000
BRANCH = 250
COMMAND = 1_000
DIFF = 10_000_000
BUNDLE_BYTES = 10_000_000
# Of a repository's file that the built-in agent reads or edits, and of all that it edits for one output.
CODE_FILE_BYTES = 5_000_000
CODE_EDIT_BYTES = 20_000_000
CODE_PATH_BYTES = 1_000
COMMENTS = 100
# Of all the comments of one verdict, and of the passage or the code that one quotes.
COMMENTS_TEXT = 40_000
QUOTE = 2_000
PATH = 1_000
# Of one list at a code host, and of one of its answers.
HOST_PAGES = 30
HOST_ANSWER_BYTES = 20_000_000
SCHEMA = 20_000
JSON_DEPTH = 32
CHOICES = 500
CHOICE = 100
RUNS_AT_ONCE = 200
MASK_PATTERNS = 20
FILES_A_MESSAGE = 20
FILE_BYTES_A_MESSAGE = 10_000_000
FILE_BYTES_A_TASK = 100_000_000
# Of the text of a task's files. A tool reads the rest.
FILE_BYTES_A_PROMPT = 48_000
IMAGE_BYTES = 5_000_000
IMAGES_A_PROMPT = 8
IMAGE_BYTES_A_PROMPT = 15_000_000
# A workspace's reference material.
REFERENCE_FILES = 200
REFERENCE_BYTES = 200_000_000
REFERENCE_PASSAGES = 20_000
# How much of a tool's result the model is given at a time.
TOOL_RESULT_PART = 16_000
TOOL_RESULT = 500_000
TOOL_SERVERS = 20
TOOLS_A_SERVER = 500
SERVER_TOOLS_IN_USE = 100
SERVER_BYTES_A_CALL = 10_000_000
EVENTS_A_TASK = 5_000
FORM_BYTES = 5_000_000
# Room for a message's files in base64.
REQUEST_BYTES = 16_000_000
# The supervisor's question to a requester, and each of its choices.
QUESTION = 300
QUESTION_CHOICE = 150
STEPS_A_PLAN = 50
ITEMS_A_STEP = 50
ITEM = 2_000
PIECES_A_PLAN = 200
CARDS_A_REPLY = 5
REFERENCE = 200
URL = 2_000
METADATA = 10_000
IDEMPOTENCY_KEY = 255
CRON = 100
SCHEDULES = 1_000
# In one workspace.
SCHEDULES_BY_WORKERS = 20
SUBSCRIPTIONS = 20
PAYLOAD = 1_000_000
FIRINGS_A_MINUTE = 60
PUBLICATIONS = 20
CHAIN_DEPTH = 5
STARTS_A_CHAIN = 100
