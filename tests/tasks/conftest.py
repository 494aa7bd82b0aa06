import pytest

from tests.conftest import prepared


@pytest.fixture
def code(user, shop):
    """Project shop with the folders src and docs, beside project blog."""

    def set_up():
        user.commit("src/app.py", "one\ntwo\nthree\nfour\nfive\n")
        user.commit("docs/guide.md", "A guide.\n")
        user.commit(".gitignore", "*.log\n__pycache__/\n")
        user.ok("project", "add", "blog", "--path", user.repository("code/blog"), "--yes")

    prepared(user, "two projects", set_up)
    return shop
