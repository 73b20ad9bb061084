from django.contrib.auth.views import LogoutView
from django.urls import path, register_converter
from django.urls.converters import StringConverter

from agentrq.dashboard.views import (
    accounts,
    agents,
    chat_models,
    control_room,
    errors,
    health,
    home,
    memory,
    people,
    review,
    tasks,
    welcome,
    workspaces,
)
from foundation.ids import ID_PATTERN


class IdConverter(StringConverter):
    regex = ID_PATTERN


class SeqConverter(StringConverter):
    regex = "[0-9]{1,9}"


register_converter(IdConverter, "id")
register_converter(SeqConverter, "seq")

urlpatterns = [
    path("", home.needs_you, name="home"),
    path("healthz", health.healthz, name="healthz"),
    path("setup/<slug:secret>/", accounts.follow_link, name="setup"),
    path("join/<slug:secret>/", accounts.follow_link, name="join"),
    path("login/", accounts.Login.as_view(), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("account/", accounts.change_password, name="account"),
    path("welcome/", welcome.welcome, name="welcome"),
    path("review/", review.next_review, name="next_review"),
    path("review/<id:task_id>/", review.review, name="review"),
    path("verdicts/<id:verdict_id>/undo/", review.undo, name="undo"),
    path("verdicts/<id:verdict_id>/discard/<id:item_id>/", review.discard, name="discard"),
    path("control/", control_room.control_room, name="control_room"),
    path("control/pause/", control_room.pause_all, name="pause_all"),
    path("workspaces/new/", workspaces.create, name="new_workspace"),
    path("workspaces/<id:workspace_id>/", workspaces.inbox, name="inbox"),
    path("workspaces/<id:workspace_id>/mission/", workspaces.mission, name="mission"),
    path("workspaces/<id:workspace_id>/scorecard/", workspaces.scorecard, name="scorecard"),
    path("workspaces/<id:workspace_id>/settings/", workspaces.configure, name="workspace_settings"),
    path("workspaces/<id:workspace_id>/pause/", workspaces.pause, name="pause"),
    path("workspaces/<id:workspace_id>/archive/", workspaces.archive, name="archive"),
    path("workspaces/<id:workspace_id>/memory/", memory.memory, name="memory"),
    path("workspaces/<id:workspace_id>/connect/", agents.connect, name="connect"),
    path("workspaces/<id:workspace_id>/runner/", agents.choose_runner, name="choose_runner"),
    path("workspaces/<id:workspace_id>/tools/<seq:tool_id>/disallow/", agents.disallow, name="disallow"),
    path("tokens/<id:token_id>/revoke/", agents.revoke, name="revoke"),
    path("permissions/<id:permission_id>/", agents.answer_permission, name="answer_permission"),
    path("forms/<id:elicitation_id>/", agents.elicitation, name="elicitation"),
    path("memory/<id:item_id>/decide/", memory.decide, name="decide"),
    path("memory/<id:item_id>/", memory.item_page, name="memory_item"),
    path("memory/<id:item_id>/pin/", memory.pin, name="pin"),
    path("memory/<id:item_id>/retire/", memory.retire, name="retire"),
    path("memory/<id:item_id>/changes/<seq:change_id>/undo/", memory.undo, name="undo_change"),
    path("tasks/new/", tasks.create, name="new_task"),
    path("tasks/<id:task_id>/", tasks.task_page, name="task"),
    path("tasks/<id:task_id>/stop/", tasks.stop, name="stop"),
    path("tasks/<id:task_id>/retry/", tasks.retry, name="retry"),
    path("tasks/<id:task_id>/assign/", tasks.assign, name="assign"),
    path("tasks/<id:task_id>/move/", tasks.move, name="move"),
    path("tasks/<id:task_id>/ask-for-tools/", tasks.ask_for_tools, name="ask_for_tools"),
    path("tasks/<id:task_id>/priority/", tasks.prioritise, name="prioritise"),
    path("tasks/<id:task_id>/prompts/<seq:seq>/", tasks.prompt, name="prompt"),
    path("tasks/<id:task_id>/events/<seq:seq>.txt", tasks.event_text, name="event_text"),
    path("outputs/<id:output_id>.txt", tasks.output_text, name="output_text"),
    path("attachments/<id:attachment_id>/", tasks.attachment, name="attachment"),
    path("settings/supervisor/", agents.supervisor, name="supervisor"),
    path("settings/models/", chat_models.model_list, name="models"),
    path("settings/models/<id:model_id>/", chat_models.edit, name="model"),
    path("settings/models/<id:model_id>/check/", chat_models.check, name="check_model"),
    path("settings/models/<id:model_id>/default/", chat_models.choose_default, name="default_model"),
    path("settings/models/<id:model_id>/remove/", chat_models.remove, name="remove_model"),
    path("settings/people/", people.people, name="people"),
    path("settings/people/<id:user_id>/", people.person, name="person"),
    path("settings/people/<id:user_id>/link/", people.password_link, name="password_link"),
]

handler400 = errors.bad_request
handler403 = errors.not_allowed
handler404 = errors.not_found
