"""The cases. `{name}` is one of `furniture.ids`, and any other id in an address is `furniture.ONE`."""

from benchmarks.speed.scaling.fates import ABSENT_WORD, OCCASIONAL_WORD, RARE_WORD

WORDS = [f"q={word}" for word in ("the", OCCASIONAL_WORD, RARE_WORD, ABSENT_WORD, f"order+{RARE_WORD}")]
DEEP = "page=100"
IN_LARGEST, IN_SMALL = "workspace={workspace_id}", "workspace={small_id}"
STATES = [f"state={state}" for state in ("open", "queued", "approved", "failed", "escalated", "unreviewed")]

PLAIN_PAGES = """healthz login account welcome new_workspace mission workspace_settings retirement_offers
    export_memory import_memory connect memory_item new_task task prompt event_text output_text attachment
    supervisor models model people person api_tokens memory_changes budgets workspace_budget request_budget
    task_budget schedules new_schedule preview_schedule edit_schedule launch triggers new_trigger edit_trigger
    subscribe subscription payload_text proposals draft_change proposal edit_proposal timeline autopilot
    import_examples spot_check offer_count webhooks delivery channels channel status masking erase_task
    erase_request wait_limits usual_notes reference reference_file replays new_replay replay replay_task
    new_request request request_text answer_text request_file new_step edit_step save_plan saved_plans
    saved_plan briefs specialists tools new_import import insights_csv insights_reason worker_insights
    supervisor_insights thread_cost code"""
# By route, the query strings. A page that is live is also polled, with and without news.
PAGES = {name: [""] for name in PLAIN_PAGES.split()} | {
    "home": ["", "kind=failure", "overdue=1", IN_LARGEST, DEEP],
    "next_review": ["", IN_SMALL, "overdue=1", "workspace=none"],
    "review": [""],
    "review_list": ["", "page=20", "q=the", f"q={ABSENT_WORD}", IN_SMALL],
    "control_room": ["", "open={workspace_id}", "overdue=1"],
    "inbox": ["", DEEP, "priority=1", "priority=2", *STATES, *WORDS],
    "task_list": ["", DEEP, IN_SMALL, "from={month_ago}&to={month_ago}", *STATES, *WORDS],
    "search": [*WORDS, "q={task_id}", "q=the&in=tasks&page=20", f"q={OCCASIONAL_WORD}&in=requests"],
    "requests": ["", DEEP, "state=open", "state=unrouted", "mine=1", *WORDS],
    "memory": ["", "retired=1", "q=price", "kind=example", "kind=example&page=5",
               f"kind=example&q={ABSENT_WORD}"],
    "scorecard": ["", "page=20", "by=supervisor"],
    "memory_item": ["", "show=runs"],
    "judging": ["", "page=20"],
    "routing": ["", DEEP, "decider=person", "decider=nobody"],
    "audit_log": ["", "action=create_workspace", "who=nobody", "id={verdict_id}", "before=5000"],
    "schedule": ["", "page=5"],
    "trigger": ["", "page=5"],
    "webhook": ["", "page=20", "state=failed"],
    "insights": ["", "period=1d", "period=365d"],
    "insights_tasks": ["figure=received", f"figure=people_first_pass&{IN_LARGEST}",
                       f"figure=waiting&{IN_LARGEST}"],
    "insights_spend": ["", "period=365d", IN_LARGEST],
    "insights_requests": ["figure=made", "figure=needed_a_person"],
    "insights_guesses": ["band=85&model=words"],
    "insights_briefs": ["fault=any"],
}  # fmt: skip
# Opened once more by a reviewer who has two small workspaces.
LIMITED_PAGES = ["/", "/control/", "/tasks/", "/requests/", "/insights/", "/search/?q=the", "/review/list/"]
# Each must refuse a GET.
POSTED_ONLY = """logout undo discard pause_all pause archive choose_runner disallow revoke answer_permission
    keep_answer
    post_review leave_review push_change update_change
    decide pin retire answer_offer undo_change stop retry retry_failed assign move ask_for_tools prioritise
    check_model accept_check drop_check split_lesson
    default_model remove_model password_link sampled_review duties pause_schedule run_schedule delete_schedule
    change_trigger look decide_proposal settle_conflict act_on_webhook act_on_channel undo_batch skip_review
    take_review reservation delete_reference cancel_replay adopt_variant choose_worker none_fits
    give_to_supervisor give_to_worker answer_question
    cancel_request accept_answer send_answer_back share approve_plan replan keep_plan use_similar remove_step
    reorder_step skip_step retry_piece reassign_piece skip_piece revise_piece delete_plan brief_lesson
    mark_step
    keep_specialist choose_tool_mode list_server_tools remove_server cancel_import hook
    fetch_repository disconnect_repository confirm_card dismiss_card"""
# `api` is measured route by route, and an export is as long as its history. The rest read one row by its key.
LEFT_OUT = """api export_tasks setup join shared picture file_preview elicitation errand_file attach_server
    diff attached_diff comments comment continue_task continue_request
    change_server card edit_card"""

# By address under /api/v1. `{cursor}` is the place of eleven months ago.
REST_LISTS = {
    "/tasks": ["", "cursor={cursor}", IN_SMALL, "state=failed", "state=escalated", "state=queued,in_review",
               f"state=escalated&{IN_LARGEST}", "reference=TICKET-77"],
    "/requests": ["", "cursor={cursor}", "state=running", "state=unrouted", "reference=TICKET-77"],
    "/verdicts": ["", "cursor={cursor}", IN_SMALL, "taskId={task_id}"],
    "/workspaces": [""],
    "/scorecards": [""],
    "/tasks/{task_id}/outputs": [""],
    "/workspaces/{workspace_id}/missions": [""],
    "/workspaces/{workspace_id}/memory": ["", "kind=lesson", "state=retired", "state=suggested"],
}  # fmt: skip

_OF_LARGEST = """getMissionHistory listWorkerTools listRetirementOffers listLessonsWithIdentifiers listReplays
    getLearningCurve getSampledReview listReferenceFiles"""
_OF_ALL = """listWorkspaces listModels listSavedPlans listBriefLessons listSchedules listTriggers
    listProposals getTimeline getAutopilot getBudget getScorecards getInsights listNeeds listReviewQueue"""
_LARGEST = {"workspaceId": "{workspace_id}"}
_TASK_FILTERS = [
    {}, {"offset": 2500}, {"status": "failed"}, {"status": "escalated"}, {"filter": "pending_approval"},
    {"createdBy": "agent"}, {"query": RARE_WORD}, {"query": ABSENT_WORD},
]  # fmt: skip
# The supervisor's tools. Every one whose name begins with "list" must be here.
TOOLS: dict[str, list[dict[str, object]]] = {
    **{name: [_LARGEST] for name in _OF_LARGEST.split()},
    **{name: [{}] for name in _OF_ALL.split()},
    "listAllTasks": _TASK_FILTERS,
    "listTasks": [_LARGEST | each for each in _TASK_FILTERS],
    "listRequests": [{}, {"openOnly": True}, {"offset": 2500}],
    "listRoutingDecisions": [{}, {"offset": 2500}],
    "listFirings": [{"trigger": "ticket"}],
    "getMemory": [_LARGEST, _LARGEST | {"includeExamples": True}],
    "getLessonRecord": [{"lessonId": "{item_id}"}],
    "getWorkspace": [{"id": "{workspace_id}"}],
    "getWorkspaceStats": [{"id": "{workspace_id}"}],
    "getTranscript": [{"taskId": "{task_id}"}],
}
