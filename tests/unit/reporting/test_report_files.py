import pytest

from lowres import LowresError
from lowres.reporting.latex import escape_latex
from lowres.reporting.outputs import open_output_directory


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a<b>|c", r"a\textless{}b\textgreater{}\textbar{}c"),
        ("[1]*", "{[}1{]}{*}"),
        ("\\input{x}\n%", r"\textbackslash{}input\{x\} \%"),
        ("~a^_&#$", r"\textasciitilde{}a\textasciicircum{}\_\&\#\$"),
    ],
)
def test_latex_special_characters_are_escaped(text, expected):
    assert escape_latex(text) == expected


def test_outputs_without_a_manifest_are_backed_up(tmp_path):
    (tmp_path / "page.html").write_text("MARKER")
    (tmp_path / "table.csv").write_text("edited")
    outputs = open_output_directory(tmp_path, ["page.html", "table.csv"], "MARKER")
    outputs.write_text("table.csv", "new")
    assert [path.read_text() for path in tmp_path.glob("previous-*/table.csv")] == ["edited"]


def test_an_edited_output_is_not_replaced(tmp_path):
    open_output_directory(tmp_path, ["page.html"], "MARKER").write_text("page.html", "MARKER")
    (tmp_path / "page.html").write_text("MARKER, edited")
    with pytest.raises(LowresError, match="page.html"):
        open_output_directory(tmp_path, ["page.html"], "MARKER")
