import pytest
from close_readings import ESSAY, POEM, course
from saved_as import tables, write

from closeread.kristeva.essays import Essay, read_essays
from closeread.kristeva.grades import Cut
from closeread.kristeva.names import Names
from closeread.ledger import Ledger
from runkit.errors import UserError
from runkit.files.records import Record

HEADER = ("student", "passage", "essay", "grade")


def passed(*grades, **cut):
    return Cut(**cut).passed([Record(f"line {n}", {"Grade": grade}) for n, grade in enumerate(grades, 2)])


def test_the_cut_is_exact_however_a_grade_is_written():
    over = [80, "80.0", "80 %", "８０％", "87,5", "20/25", "5.6 / 7", "22 out of 25", "24/25 pts", "104"]
    under = ["79.99", "79,5%", "19.5/25", 0, "30"]
    assert passed(*over, *under, "", "Absent") == [True] * len(over) + [False] * len(under) + [None, None]
    assert passed(0.8, ".79", "85%", out_of=1) == [True, False, True]
    assert passed("b −", "C+", "91", letters=["A", "B-"]) == [True, False, True]
    assert Cut().passed([Record("", {"score": "20", "Points Possible": "25.00"})]) == [True]


@pytest.mark.parametrize(
    ("grades", "cause"),
    [
        (["19", "22"], "line 3: the grade 22 may not be a percentage: set data.out_of"),
        (["90", "0.85"], "line 3: the grade 0.85 may not be"),
        (["B+"], "line 2: the grade B\\+ is a letter.*data.passing_letters"),
        (["10-Sep"], "line 2: the grade is not a number"),
        (["-5"], "is not a number"),
        (["850"], "far above 100"),
        (["5/0"], "far above 0"),
    ],
)
def test_a_grade_that_could_be_misread_is_refused(grades, cause):
    with pytest.raises(UserError, match=cause):
        passed(*grades)


def test_a_revision_replaces_its_original_and_is_then_held_to_the_cut(tmp_path):
    rows = [
        ["Roe, Ada", "1", "revised", "A2", "90"],
        ["ada roe", "1", "", "A1", "60"],
        ["Ada Roe", "2", "", "A3", "85"],
        ["Bo Kemp", "1", "original", "B1", "95"],
        ["Bo Kemp", "1", "2", "B2", "70"],
        ["Cy Lund", "1", "no", "C1", "81"],
        ["Cy Lund", "1", "yes", "C2", ""],
        ["Di Moss", "1", "", "A2", "99"],
    ]
    header = ["student", "exam", "revision", "essay", "grade", "passage"]
    file = course(tmp_path, *([*row, POEM] for row in rows), header=header)
    essays, _ = read_essays(file, Cut(), ledger := Ledger())
    assert sorted(essay.text for essay in essays) == ["A2", "A3", "C1"]
    assert {row["item"]: row["reason"] for row in ledger.dropped} == {
        "line 8": "replaced by its revision",  # a row takes six lines
        "line 20": "replaced by its revision",
        "line 26": "under the cut",
        "line 38": "no grade",
        "line 44": "a copy",
    }


def test_a_table_reads_the_same_however_it_was_saved(tmp_path):
    write(tmp_path, "poem.txt", "\ufeff" + POEM.replace("\n", "\r\n"))
    write(tmp_path, "in/Roe.md", f"Ada Roe\n{ESSAY}")
    rows = [["Ada Roe", "poem.txt", "in\\Roe.md", "22/25"], ["Bo Kemp", "poem.txt", "Short, by Bo.", "80"]]
    for name, text in tables(HEADER, rows):
        essays, _ = read_essays(write(tmp_path, name, text), Cut(), Ledger())
        assert {(e.passage, e.text) for e in essays} == {
            (POEM, f"[name]\n{ESSAY}"),
            (POEM, "Short, by [name]."),
        }


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([["Ada Roe", "P", "ada_roe.txt", "90"]], "line 2: the essay's file.*No such file"),
        ([["Ada Roe", "P", "Ada Roe.docx", "90"]], "line 2: the essay is a .docx file"),
        ([["Ada Roe", "P", "E", "90"], ["Roe Ada", "P", "F", "91"]], "line 3: line 2 has the same student"),
        ([["Ada Roe", "Name: ADA ROE. P", "E", "90"]], "line 2: the passage holds a student's whole name"),
        ([["Ada Roe", "P", "E" * 200_001, "90"]], "200,001 characters, and the limit is 200,000"),
        ([["Ada Roe", "P", "E", "79"]], "no essay has a grade of 80% or more.*data.min_grade"),
        ([["", "P", "E", "90"]], "line 2: no student"),
        ([["Ada Roe", "P", "https://lms.example/roe?d=1", "90"]], "line 2: the essay is a link or a file"),
        ([["Ada Roe", "P", "roe.tex", "90"]], "line 2: the essay is a link or a file"),
        ([["  Points Possible", "P", "", "60.00"]], "line 2: .*full marks.*data.out_of"),
        ([["Ada Roe", "P", "../roe.txt", "90"]], "line 2: the essay's file must .* lie inside"),
        ([["Ada Roe", "P", "/home/roe.txt", "90"]], "line 2: the essay's file must .* lie inside"),
        ([["Ada Roe", "P", "E", "90"]] * 5001, "has too many essays: 1 to 5,000"),
        ([], "has no essays"),
    ],
)
def test_a_bad_table_is_refused_without_a_name(tmp_path, rows, cause):
    with pytest.raises(UserError, match=cause) as caught:
        read_essays(course(tmp_path, *rows), Cut(), Ledger())
    assert "roe" not in str(caught.value).lower()


def test_unused_columns_are_named_and_two_grades_that_differ_are_refused(tmp_path, caplog):
    table = course(tmp_path, ["Ada Roe", "P", "E", "90", "Well done, Ada"], header=[*HEADER, "comment"])
    with caplog.at_level("INFO"):
        read_essays(table, Cut(), Ledger())
    assert "unused columns: comment\n" in caplog.text and "Ada" not in caplog.text
    table = course(tmp_path, ["Ada Roe", "P", "E", "90", "60"], header=[*HEADER, "score"])
    with pytest.raises(UserError, match="line 2: grade and score differ"):
        read_essays(table, Cut(), Ledger())


def test_a_table_with_no_header_is_not_quoted(tmp_path):
    with pytest.raises(UserError, match=r"line 1: expected a header with passage, essay, grade[a-z ]*$"):
        read_essays(write(tmp_path, "a.csv", "Ada Roe,P,E,90"), Cut(), Ledger())


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ("By José García-Ruiz.", "By [name]."),
        ("GARCIA, JOSE; jose\ngarcia; Jose M. Ruiz", "[name]; [name]; [name]"),
        ("As Gar\u00adcía's draft said, Jose\u0301", "As [name]'s draft said, [name]"),
        ("JoseGarcia2024 josegarcia jg77@uni.edu s1234567", "[name]2024 [name] [name] [name]"),
        ("作者王小明，小明认为王国", "作者[name]，[name]认为王国"),
        ("Marian waits, says Marian Holt. Holt agrees.", "Marian waits, says [name]. [name] agrees."),
        ("Edgar Allan Poe, Edgar A. Poe and Poe's art", "Edgar Allan Poe, Edgar A. Poe and Poe's art"),
        ("Edgar thinks Poe is sad. Tina Poe; Edgar Voss", "[name] thinks Poe is sad. [name]; [name]"),
        (
            "He will hope. Will it do? I thank Will, and Hope.",
            "He will hope. Will it do? I thank [name], and [name].",
        ),
        ("Annabel Lee and Josephine, line 12", "Annabel Lee and Josephine, line 12"),
    ],
)
def test_names_go_and_the_authors_and_characters_who_share_them_stay(text, hidden):
    students = ["José García-Ruiz", "S1234567", "王小明", "Marian Holt", "Edgar Voss", "Tina Poe", "Will He"]
    names = Names([*students, "Hope Ng", "Lee, Annabel", "Student 12"], ["Edgar Allan Poe", "Annabel Lee"])
    assert names.hide(text, POEM) == hidden
    assert names.are_in(text, POEM) == (text != hidden)


def test_a_chinese_given_name_that_is_the_passages_word_stays():
    names, passage = Names(["李明月"]), "床前明月光"
    assert not names.has_whole(passage)
    assert names.hide("李明月说明月是乡愁", passage) == "[name]说明月是乡愁"


def test_a_writers_own_name_goes_in_lower_case_too_unless_it_is_a_word_that_others_use(tmp_path):
    rows = [["Hope Quill", POEM, "No hope left. quill", "90"], ["Bo Kemp", POEM, "Some hope.", "10"]]
    assert read_essays(course(tmp_path, *rows), Cut(), Ledger())[0][0].text == "No hope left. [name]"


def test_a_long_essay_is_cut_into_parts_with_nothing_lost():
    text = "\n\n".join(["one two three " * 9] * 3 + ["x" * 450])
    parts = Essay("", text, "", "").parts(200)
    assert max(map(len, parts)) <= 200
    assert parts[:2] == [" ".join(["one two three"] * 9)] * 2
    assert "".join("".join(parts).split()) == "".join(text.split())


@pytest.mark.parametrize(
    "who",
    [
        {"Student": "20417733", "Name": "Ada Roe", "Username": "aroe"},
        {"Student Number": "20417733", "FirstName": "Ada", "Family name": "Roe", "NetID": "aroe"},
        {"Student": "Roe, A.", "Preferred Name": "Ada", "SIS User ID": "20417733", "SIS Login ID": "aroe"},
        {"First name": "Ada", "Surname": "Roe", "ID number": "20417733", "Email address": "aroe@uni.edu"},
    ],
)
def test_every_column_of_a_gradebook_that_tells_a_student_is_hidden(tmp_path, who):
    row = [*who.values(), "Harbour Essay", POEM, "Ada Roe (aroe, 20417733): Harbour Essay", "90"]
    absent = ["x"] * len(who) + ["Harbour Essay", "", "", ""]
    table = course(tmp_path, row, absent, header=[*who, "Assignment name", *HEADER[1:]])
    (essay,), _ = read_essays(table, Cut(), ledger := Ledger())
    assert essay.text.replace("[name] [name]", "[name]") == "[name] ([name], [name]): Harbour Essay"
    assert [row["reason"] for row in ledger.dropped] == ["no essay"]


def test_a_table_of_ids_alone_is_warned_of(tmp_path, caplog):
    read_essays(course(tmp_path, ["s1234567", "P", "By Ada Roe", "90"]), Cut(), Ledger())
    assert "no student's name" in caplog.text


def test_a_revision_finds_its_original_by_id_or_else_by_name(tmp_path):
    rows = [["Ada Roe", "7", "", "A1"], ["Ada Roe", "", "yes", "A2"]]
    rows += [["Bo Kemp", "8", "", "B1"], ["Robert Kemp", "8", "yes", "B2"], ["Robert Kemp", "9", "", "C1"]]
    header = ["student", "student_id", "revision", "essay", "passage", "grade"]
    essays, _ = read_essays(
        course(tmp_path, *([*r, "P", "90"] for r in rows), header=header), Cut(), Ledger()
    )
    assert sorted(essay.text for essay in essays) == ["A2", "B2", "C1"]


def test_a_draft_never_replaces_the_finished_essay(tmp_path):
    rows = [["Ada Roe", "P", "Rough", "90", "yes"], ["Ada Roe", "P", "Finished", "90", "no"]]
    with pytest.raises(UserError, match="in a column `revision`"):
        read_essays(course(tmp_path, *rows, header=[*HEADER, "draft"]), Cut(), Ledger())
