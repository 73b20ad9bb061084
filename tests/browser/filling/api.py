from tests.browser.filling.hostile import TAG


def fill(admin, model_server):
    admin.submit("/integrations/api/", name=TAG)
    return ["/integrations/api/", "/api/v1/docs"]
