def log_in(page, expect, api):
    """Give Prefect's UI its password; return the address that its pages begin with."""
    page.goto(api.url.removesuffix("/api"))
    page.locator("input[type=password]").fill(api.secret)
    page.keyboard.press("Enter")
    expect(page.locator("input[type=password]")).to_have_count(0)
    return page.url.partition("/dashboard")[0]
