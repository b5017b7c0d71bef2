import pytest

from fernwood._io.filesystem import decode


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("word", ["é", "12€", "São Paulo", "España", "Århus", "ÇÀ", "°C", "plain"])
@pytest.mark.parametrize("n_rows", [1, 300])
def test_what_people_save_is_decoded(encoding, word, n_rows):
    text = f"{word},n\n" + "".join(f"{word},{row}\n" for row in range(n_rows))
    assert decode(text.encode(encoding)) == text


def test_a_named_encoding_is_obeyed():
    assert decode("Łódź".encode("cp1250"), "cp1250") == "Łódź"
    assert decode("Łódź".encode("utf-8-sig"), "utf-8") == "Łódź"


@pytest.mark.parametrize(("data", "encoding"), [(b"a\x81\x8d", None), (b"\xe9", "utf-8")])
def test_bytes_that_do_not_fit_are_refused(data, encoding):
    with pytest.raises(UnicodeError):
        decode(data, encoding)
