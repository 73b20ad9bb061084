import re
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from foundation.accounts.models import AccessLink, User
from foundation.accounts.services import issue_setup_link
from tests.product import PASSWORD
from tests.team import Person, at_once, fresh, text_of

NEW = {"password": "a-new-long-secret", "again": "a-new-long-secret"}


def link_in(response):
    return re.search(r"/join/[\w-]+/", response.content.decode())[0]


def log_in(username, password):
    return Client().post("/login/", {"username": username, "password": password}).status_code


@pytest.mark.postgres
def test_the_setup_link_creates_one_admin_however_many_follow_it(transactional_db):
    links = [f"/setup/{issue_setup_link()}/" for _ in range(2)] * 2

    responses = at_once(
        *(
            lambda n=n, link=link: Client().post(link, NEW | {"username": f"u{n}"})
            for n, link in enumerate(links)
        )
    )

    assert [response["Location"] for response in responses if response.status_code == 302] == ["/welcome/"]
    assert User.objects.get().role == "admin"
    assert Client().get(links[0]).status_code == 404
    assert issue_setup_link() is None


def test_a_weak_password_does_not_use_up_the_link(transactional_db):
    link = f"/setup/{issue_setup_link()}/"

    response = Client().post(link, {"username": "ada", "password": "password", "again": "password"})

    assert "too common" in text_of(response)
    assert Client().post(link, NEW | {"username": "ada"}).status_code == 302


def test_an_invited_person_chooses_a_password_and_sees_only_their_workspaces(workspace, admin):
    admin.create_workspace("Payroll")
    link = link_in(
        admin.submit(
            "/settings/people/", username="Rosa", role="reviewer", workspaces=[workspace.id], follow=True
        )
    )
    rosa = Client()

    page = text_of(rosa.post(link, NEW, follow=True))

    assert ("Docs" in page, "Payroll" in page) == (True, False)
    assert Client().get(link).status_code == 404
    assert log_in("ROSA", NEW["password"]) == 302
    assert "already exists" in text_of(admin.post("/settings/people/", username="rosa", role="viewer"))


def test_an_invited_admin_of_an_empty_installation_is_welcomed(admin):
    link = link_in(
        admin.submit(
            "/settings/people/", username="rosa", role="admin", sees_all_workspaces="on", follow=True
        )
    )

    assert Client().post(link, NEW).url == "/welcome/"


def test_a_link_expires_and_is_stored_only_as_a_hash(admin):
    link = link_in(admin.submit("/settings/people/", username="rosa", role="viewer", follow=True))
    assert link.split("/")[2] not in str(list(AccessLink.objects.values()))

    AccessLink.objects.update(expires_at=timezone.now() - timedelta(seconds=1))

    assert Client().get(link).status_code == 404


def test_a_reset_ends_the_old_password_and_the_old_logins(admin, reviewer):
    Client().post(link_in(admin.submit(f"/settings/people/{reviewer.user.id}/link/", follow=True)), NEW)

    assert (log_in("ravi", PASSWORD), log_in("ravi", NEW["password"])) == (200, 302)
    assert reviewer.get("/").request["PATH_INFO"] == "/login/"


def test_changing_a_password_needs_the_current_one_and_keeps_this_login(reviewer):
    assert "not your current password" in text_of(reviewer.post("/account/", current="wrong", **NEW))

    assert "Your password is changed" in text_of(
        reviewer.submit("/account/", current=PASSWORD, **NEW, follow=True)
    )
    assert log_in("ravi", NEW["password"]) == 302


def test_guessing_is_throttled_whatever_the_spelling_until_a_reset(admin, reviewer):
    statuses = [log_in(name, "wrong") for name in ("ravi", "Ravi", "RAVI", " ravi", "rAvi")]

    assert statuses == [200, 200, 200, 200, 429]
    assert (log_in("ravi", PASSWORD), log_in("ada", PASSWORD)) == (429, 302)
    Client().post(link_in(admin.submit(f"/settings/people/{reviewer.user.id}/link/", follow=True)), NEW)
    assert log_in("ravi", NEW["password"]) == 302


def test_odd_characters_in_a_login_are_just_a_wrong_login(transactional_db):
    assert [log_in(name, "x") for name in ("a\0b", "n" * 5000, "")] == [200] * 3


def test_a_deactivated_person_is_logged_out(admin, reviewer):
    admin.submit(f"/settings/people/{reviewer.user.id}/", role="reviewer")

    assert reviewer.get("/").request["PATH_INFO"] == "/login/"
    assert log_in("ravi", PASSWORD) == 200


@pytest.mark.postgres
def test_one_admin_always_remains(admin):
    other = Person("abe", "admin")

    at_once(
        lambda: admin.post(f"/settings/people/{other.user.id}/", role="viewer", is_active="on"),
        lambda: other.post(f"/settings/people/{admin.user.id}/", role="viewer", is_active="on"),
    )

    assert sorted([fresh(admin.user).role, fresh(other.user).role]) == ["admin", "viewer"]
