from tests.browser.filling.hostile import TAG


def fill(admin, model_server):
    workspace_id = admin.create_workspace("Imported")
    admin.submit(f"/workspaces/{workspace_id}/pause/")

    def upload():
        file = (f"{TAG}.csv".replace("/", ""), f"title,brief,{TAG}\n{TAG},{'W' * 150},1\n")
        form = {"csrfmiddlewaretoken": admin.http.cookies["csrftoken"], "workspace": workspace_id}
        return admin.http.post("/imports/", data=form, files={"file": file}).url.path

    started = upload()
    admin.submit(started, title="title", brief="brief", workspace=workspace_id, start="once")
    admin.wait_for(started, "1 of 1 row")
    return ["/imports/", started, upload()]
