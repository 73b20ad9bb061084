import threading
from functools import partial

import pytest

from integrations.erasure import api, services
from tests.team import fresh, in_background


@pytest.mark.slow
def test_other_calls_are_answered_while_many_erasures_wait(admin, workspace, url_for, connect, monkeypatch):
    task, url = admin.add_task(workspace), url_for()
    other, *erasers = (connect(url) for _ in range(19))
    has_begun, may_end, erase = threading.Event(), threading.Event(), services.erase

    def erase_slowly(*arguments, **options):
        has_begun.set()
        may_end.wait()
        return erase(*arguments, **options)

    monkeypatch.setattr(api, "erase", erase_slowly)
    erasures = [in_background(partial(each.data, "eraseTask", taskId=task.id)) for each in erasers]
    try:
        assert has_begun.wait(60)
        for _ in range(10):
            assert other.data("previewErasure", taskId=task.id)["taskIds"] == [task.id]
    finally:
        may_end.set()

    assert [each.result(90)["taskIds"] for each in erasures] == [[task.id]] * 18
    assert fresh(task).erased_at
