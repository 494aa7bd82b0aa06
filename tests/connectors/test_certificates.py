"""The certificate authorities that mail, calendars and OAuth trust."""

import pytest

from foundation.system.certificates import load_own_authorities
from foundation.system.errors import Invalid


@pytest.mark.parametrize("with_system", [False, True])
@pytest.mark.parametrize("name", ["missing.pem", "text.pem"])
def test_certificates_that_cannot_be_read_name_the_setting_to_correct(tmp_path, monkeypatch, name, with_system):
    (tmp_path / "text.pem").write_text("This is no certificate.")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / name))
    for ca_file, setting in ((name, "`ca_file`"), ("", "SSL_CERT_FILE")):
        with pytest.raises(Invalid, match=name) as raised:
            load_own_authorities(ca_file, tmp_path, with_system=with_system)
        assert setting in raised.value.hint
