def test_pages(admin, workspace):
    admin.submit("/settings/budgets/", token_limit=5000, dollar_limit="2.5")
    assert "0 of 5,000" in admin.read("/settings/budgets/")
    admin.read(f"/workspaces/{workspace.id}/budget/")
    assert "Distilling" in admin.read("/settings/models/")
