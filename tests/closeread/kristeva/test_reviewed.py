from closeread.kristeva.reviewed import read_reviewed


def test_a_users_file_is_read_in_the_named_encoding(tmp_path):
    file = tmp_path / "questions.csv"
    file.write_text("passage,question,A,B,answer,type\n文,何者为是？,甲,乙,A,Q1\n", encoding="gb18030")
    [question] = read_reviewed(file, encoding="gb18030").questions
    assert question.stem == "何者为是？"
