"""The loop on a real model, chosen as a newcomer would choose it."""

import pytest

from foundation.llm.local import TINY, server
from foundation.llm.models import ChatModel
from tests.real_models import real_embedder, tiny_model
from tests.supervision.requests.requester import MISSIONS, ask
from tests.team import learn, lessons_of, work
from workspaces.models import Workspace

pytestmark = pytest.mark.standalone

# The right tag for each of the starter's messages, in order.
TAGS = (
    "billing delivery returns account delivery account billing returns "
    "account returns delivery billing returns billing account delivery"
).split()
TAUGHT = 6


@pytest.fixture
def triage(admin, settings, tmp_path):
    settings.EMBEDDING_MODEL = real_embedder().name
    settings.DATA_DIR = tmp_path
    (tmp_path / "models").symlink_to(tiny_model().parent)
    admin.submit("/welcome/", local_name=TINY.name)
    admin.submit("/welcome/", starters="", starter=["support-triage"])
    work()
    yield Workspace.objects.get()
    server.stop_all()


def review_all(admin, workspace):
    """Approves right answers and corrects wrong ones. Returns which were right."""
    were_right = []
    for tag in TAGS:
        work()
        task = workspace.tasks.get(state="in_review")
        were_right.append(task.output.text == tag)
        admin.judge(task, "edit", edited_text=tag)
        learn()
    return were_right


def test_its_answers_get_better_after_a_few_corrections(admin, triage):
    assert ChatModel.objects.get().state == "ready"
    with_memory = review_all(admin, triage)
    assert lessons_of(triage) == []

    admin.submit(f"/workspaces/{triage.id}/archive/")
    admin.submit("/welcome/", starters="", starter=["support-triage"])
    forgetful = Workspace.objects.active().get()
    admin.configure(
        forgetful, shape_kind="choice", choices=forgetful.shape_spec, review_limit=1, keeps_examples=""
    )
    without_memory = review_all(admin, forgetful)

    print(f"right with memory: {with_memory}\nright without: {without_memory}")
    assert not all(with_memory[:TAUGHT])
    assert sum(with_memory[TAUGHT:]) >= 9
    assert sum(with_memory[TAUGHT:]) >= sum(without_memory[TAUGHT:]) + 3


@pytest.mark.slow
def test_every_request_ends_with_a_worker_or_a_person(admin, triage):
    admin.submit(f"/workspaces/{triage.id}/archive/")
    for name, mission in MISSIONS.items():
        admin.create_workspace(name, mission)

    clear = ask(admin, "Look through this supplier contract for legal risks.")
    strange = ask(admin, "How long should I boil an egg?")
    broad = ask(admin, "Research our competitors, then write a blog post about them.", planning="always")

    print(f"the plan: {[(step.title, step.workspace) for step in broad.steps.all()]} {broad.state_note}")
    assert clear.steps.get().pieces.get().task.workspace.name == "Legal"
    assert (strange.state, broad.state) == ("unrouted", "proposed")
    home = admin.read("/")
    assert all(request.title in home for request in (clear, strange, broad))
