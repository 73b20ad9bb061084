import pytest

from agentrq.dashboard import views
from tasks.models import Task

pytestmark = pytest.mark.postgres


def test_a_long_list_is_counted_only_so_far_and_can_be_paged_to_its_end(admin, workspace):
    Task.objects.bulk_create(Task(workspace=workspace, title=f"Order {n}") for n in range(130))

    assert "1\N{EN DASH}25 of 130" in admin.read("/tasks/")
    assert "76\N{EN DASH}100 of more than 100 Next" in admin.read("/tasks/?q=order&page=4")
    assert "101\N{EN DASH}125 of 130" in admin.read("/tasks/?q=order&page=5")
    assert "126\N{EN DASH}130 of 130" in admin.read("/tasks/?q=order&page=999999999")


def test_a_rare_word_is_found_wherever_it_is_and_follows_a_change(admin, workspace, model):
    model.default = 'Ask for "Zürich-Süd", at 50% off.'
    task = admin.finished_task(workspace, "Plan the thunderstorm drill.")

    def is_found(query):
        return bool(admin.client.get("/tasks/", {"q": query}).context["page"])

    assert all(map(is_found, ["UNDERSTOR", "ZÜRICH-s", '"the thunder" off', 'süd",', "50%", "thunderstorm"]))
    assert not any(map(is_found, ["thunder_torm", "thunder%drill", "thunder\\", "drill marzipan"]))
    Task.objects.filter(pk=task.pk).update(title="Marzipan", brief="Bake.")
    assert (is_found("marzipan"), is_found("thunderstorm")) == (True, False)


def test_the_control_room_has_pages_and_opens_a_transcript_on_its_own_page(admin, monkeypatch):
    monkeypatch.setattr(views, "CARDS_A_PAGE", 2)
    *_, last = [admin.create_workspace(name) for name in ("Apples", "Beans", "Cherries")]

    first_page, opened = admin.read("/control/"), admin.read(f"/control/?open={last.id}")

    assert ("Beans" in first_page, "Cherries" in first_page) == (True, False)
    assert ("Beans" in opened, "Close transcript" in opened) == (False, True)
