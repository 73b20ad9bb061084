import pytest
from django.utils import timezone

from foundation import limits
from foundation.files.kinds import Kind
from foundation.files.reader import Document
from tasks.agent.prompt_records import unpack
from tasks.files import text
from tasks.files.models import FileContent, FileText
from tasks.jobs import index_reference
from tasks.reference.models import Passage
from tests.foundation.files.samples import BINARY, email, pdf, slides, upload, workbook
from tests.model_server import Reply
from tests.real_models import real_embedder
from tests.supervision.proposals.teams import decide, draft, merge
from tests.team import prompt_of, text_of, work

FILLER = "".join(
    f"## Office {n}\n\nRoom {n} has desks and a window. {'It is tidy. ' * 9}\n\n" for n in range(12)
)
HANDBOOK = f"{FILLER}## Returns\n\nCustomers get their money back within 45 days.\n\n{FILLER}"


def page(workspace):
    return f"/workspaces/{workspace.id}/reference/"


def add(admin, workspace, **files):
    admin.submit(page(workspace), attachments=[upload(n.replace("_", "."), c) for n, c in files.items()])
    index_reference()


def first_hit(person, workspace, query):
    return person.get(f"{page(workspace)}?q={query}").context["found"].hits[0]


def names(workspace):
    return [file.filename for file in workspace.reference_files.all()]


def test_the_worker_searches_and_reads_only_its_own_material(admin, workspace, model):
    add(admin, workspace, handbook_md=HANDBOOK)
    add(admin, admin.create_workspace("Other"), secret_txt="Secret money.")
    start = HANDBOOK.index("## Returns")
    calls = [
        ("search_reference", {"query": "money back"}),
        ("read_file", {"name": "reference/handbook.md", "start": start}),
        ("read_file", {"name": "reference/secret.txt"}),
    ]
    model.script(Reply(tool_calls=calls))

    admin.finished_task(workspace)

    found, read, refused = (message["content"] for message in model.requests[1]["messages"][-3:])
    assert found.startswith(f'<passage file="reference/handbook.md" start="{start}" in="Returns">')
    assert "within 45 days.\n</passage>" in found
    assert "<file>\n## Returns" in read
    assert "There is no file called" in refused
    assert "Secret" not in prompt_of(model.requests[1])


def test_what_an_earlier_release_misread_is_read_again(admin, workspace, model, monkeypatch):
    misread = "RG8gbm90IHJlYWQgdGhpcw=="
    with monkeypatch.context() as earlier:
        earlier.setattr(text, "EDITION", 1)
        earlier.setattr(text, "read_document", lambda *_: Document(Kind.TEXT, misread))
        add(admin, workspace, deck_pptx=slides("Welcome", "Refunds"))
        task = admin.finished_task(workspace, attachments=[upload("a.eml", email("The chair is green."))])

    # As the migration does.
    workspace.reference_files.update(index_at=timezone.now())
    index_reference()
    admin.judge(task, "revise", note="Look again.")
    work()

    assert first_hit(admin, workspace, "refunds").place == "Slide 2"
    before, after = (prompt_of(unpack(event)) for event in task.events.filter(kind="prompt").order_by("seq"))
    assert (misread in before, "chair is green" in before) == (True, False)
    assert (misread in after, "chair is green" in after) == (False, True)


def test_a_search_goes_by_meaning_once_there_is_an_embedder(admin, workspace, settings):
    add(admin, workspace, handbook_md=HANDBOOK)
    assert "Nothing matches" in admin.read(f"{page(workspace)}?q=refund+deadline")

    settings.EMBEDDING_MODEL = real_embedder().name
    admin.read(f"{page(workspace)}?q=refund+deadline")
    index_reference()

    assert first_hit(admin, workspace, "refund+deadline").place == "Returns"


def test_a_code_is_found_among_rows_that_have_its_parts(admin, workspace):
    rows = [f"{series}-{number},Bolt" for number in range(100, 140) for series in ("AB", "CD")]
    add(
        admin,
        workspace,
        prices_csv="\n".join(["SKU,Name", *rows, *["EF-1,Nut"] * 200, "AB-7,Nut", "EF-120,Nut"]),
    )

    assert "EF-120" in first_hit(admin, workspace, "Is ef-120 a bolt?").text


def test_a_file_is_indexed_later_and_a_hit_names_its_page(admin, viewer, workspace):
    files = [upload("terms.pdf", pdf("Welcome", "Warranty lasts two years")), upload("logo.bin", BINARY)]
    assert "Being read" in text_of(admin.submit(page(workspace), attachments=files, follow=True))
    assert not Passage.objects.exists()

    index_reference()

    assert first_hit(viewer, workspace, "warranty").place == "Page 2"
    assert "logo.bin Not searched" in viewer.read(page(workspace))


def test_a_hit_in_a_table_has_its_columns_and_a_scan_has_no_passages(admin, workspace):
    rows = [["Item", "Price"], *([f"Widget{n}x", n] for n in range(100))]
    add(admin, workspace, prices_xlsx=workbook(Shop=rows), scan_pdf=pdf(""))

    assert first_hit(admin, workspace, "widget90x").place == "Sheet: Shop. First row: Item,Price"
    assert "scan.pdf Not searched" in admin.read(page(workspace))


def test_replacing_and_deleting_leave_nothing_of_the_old_file(admin, workspace):
    add(admin, workspace, prices_txt="Tea costs 3.")
    add(admin, workspace, prices_txt="Tea costs 4.")
    file = workspace.reference_files.get()
    assert first_hit(admin, workspace, "tea").text == "Tea costs 4."
    assert admin.get(file.get_absolute_url()).content == b"Tea costs 4."

    admin.submit(f"{file.get_absolute_url()}delete/")

    assert not any(table.objects.exists() for table in (FileContent, FileText, Passage))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "Choose a file"),
        ({"a.txt": "New.", "b.pdf": "Not a PDF."}, "“b.pdf” cannot be read"),
        ({"a.txt": "New.", "b.txt": ""}, "“b.txt” is empty"),
        ({"a.txt": "New.", "b.txt": "Two.", "c.txt": "Three."}, "can keep 2 reference files"),
    ],
)
def test_a_refused_upload_changes_nothing(admin, workspace, monkeypatch, files, cause):
    monkeypatch.setattr(limits, "REFERENCE_FILES", 2)
    add(admin, workspace, a_txt="Old.")

    response = admin.post(page(workspace), attachments=[upload(*each) for each in files.items()])

    assert cause in text_of(response)
    assert workspace.reference_files.get().content == b"Old."


def test_a_full_index_says_what_is_not_searched(admin, workspace, monkeypatch):
    monkeypatch.setattr(limits, "REFERENCE_PASSAGES", 5)
    add(admin, workspace, handbook_md=HANDBOOK)
    assert Passage.objects.count() == 5
    assert "Some of it is not searched" in admin.read(page(workspace))


def test_a_merge_copies_the_material_and_its_undo_takes_the_copies_out(admin, workspace):
    gone = admin.create_workspace("Guides", "Write the guides.")
    add(admin, workspace, prices_txt="Tea costs 3.", style_txt="Be brief.")
    add(admin, gone, prices_txt="Coffee costs 5.", style_txt="Be brief.")

    proposal = merge(admin, gone, workspace)
    assert sorted(names(workspace)) == ["prices (2).txt", "prices.txt", "style.txt"]
    assert first_hit(admin, workspace, "coffee").file.filename == "prices (2).txt"

    decide(admin, proposal, "undo")
    assert names(workspace) == names(gone) == ["prices.txt", "style.txt"]
    assert first_hit(admin, gone, "coffee").text == "Coffee costs 5."


def test_a_workspace_that_is_split_off_gets_a_copy(admin, workspace):
    add(admin, workspace, prices_txt="Tea costs 3.")
    decide(admin, proposal := draft(admin, "split", workspace, about="Invoices and refunds"), "accept")

    admin.submit(f"{workspace.reference_files.get().get_absolute_url()}delete/")

    assert first_hit(admin, proposal.created, "tea").text == "Tea costs 3."
