import platformdirs
import pytest

from estimators import ConfigurationError
from estimators.store.settings import load_settings, settings_file, user_folder


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_file_is_read_and_a_variable_overrides_it(monkeypatch, tmp_path, encoding):
    monkeypatch.delenv("ESTIMATORS_HOME")
    text = "Home : mes données\\runs\r\nrequire-docker: Yes\r\nbaseImage: from/file:1\r\n"
    settings_file().write_bytes(text.encode(encoding))
    monkeypatch.setenv("ESTIMATORS_BASE_IMAGE", "from/variable:1")
    settings = load_settings()
    assert settings.home == str(tmp_path / "mes données/runs")
    assert (settings.require_docker, settings.base_image) == (True, "from/variable:1")


def test_an_unknown_key_suggests_the_nearest():
    settings_file().write_text("pull: never\ncahce: /data\n")
    with pytest.raises(ConfigurationError, match=r"line 2: unknown key 'cahce'\.\nHint: Did you mean 'cache'"):
        load_settings()


def test_a_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("ESTIMATORS_PULL", "nevr")
    with pytest.raises(ConfigurationError, match=r"ESTIMATORS_PULL cannot be 'nevr'\.\nHint: .*'never'"):
        load_settings()


def test_a_cache_that_cannot_be_on_the_path_is_refused(monkeypatch):
    monkeypatch.setenv("ESTIMATORS_CACHE", "/data/a:b")
    with pytest.raises(ConfigurationError, match="colon"):
        load_settings()


@pytest.mark.parametrize("kind", ["config", "data", "cache"])
@pytest.mark.parametrize("chosen", ["", " ", "/some/where", "/some/where/"])
def test_the_users_folders_are_where_platformdirs_has_them(monkeypatch, kind, chosen):
    monkeypatch.setenv(f"XDG_{kind.upper()}_HOME", chosen)
    assert user_folder(kind) == getattr(platformdirs, f"user_{kind}_path")("estimators")


@pytest.mark.parametrize("home", ["", "relative"])
def test_an_unusable_home_is_read_as_platformdirs_reads_it(monkeypatch, home):
    monkeypatch.setenv("HOME", home)
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    assert user_folder("data") == platformdirs.user_data_path("estimators")
