import re

from pages import MARKUP, PASSAGE, press, refused
from playwright.sync_api import expect
from scripted_server import failure

from closeread.questions import Question
from rpgcm_cli.app import evidence
from rpgcm_cli.app.resources import Resources
from rpgcm_cli.config import load_config

WAITING = "他于是放下农具守在那里，盼着再得到一只。这样的事不会再有，他自己却被全国的人取笑。"


def is_translation(call):
    return call.prompt.startswith("把下面的文言文")


def reader(call):
    if is_translation(call):
        return f"宋国有个种田的人。兔子撞上树桩，折断脖子死了。{WAITING}{MARKUP}"
    letters = re.findall(r"^([A-D])\. 宋人后来", call.prompt, re.M)
    return f"答案：{letters[-1]}\n{MARKUP}" if letters else "答案：B"


def test_a_question_on_a_passage_shows_its_evidence_and_votes(app, visit, llm):
    llm.script = lambda call: failure(400, "太长") if len(call.prompt) > 20 else "OK"
    page = visit("evidence")
    press(page, "Ask")
    expect(page.get_by_role("heading", level=2)).to_have_text(re.compile("No answer: the calls failed.*太长"))
    llm.script, options = reader, page.get_by_label("Options")
    usual = options.input_value()
    options.fill("只有一项")
    press(page, "Ask")
    refused(page, "2 to 26 options")
    options.fill(f"{usual}{MARKUP}\n\n")
    press(page, "Ask")
    expect(page.get_by_role("heading", level=2)).to_have_text("Answer: C")
    expect(page.get_by_text("Votes:")).to_contain_text("C in the order ABC, C in the order BCA")
    expect(page.locator(".claim.right > .stem")).to_contain_text(MARKUP)
    first = page.locator(".claim").first.locator("> .quote .text")
    expect(first).to_contain_text(["田中有株，兔走触株，折颈而死。", "兔子撞上树桩，折断脖子死了。"])
    expect(page.locator("mark:has-text('折颈而死') + sup")).to_contain_text("A")


def test_wrapped_text_and_options_that_share_a_line_are_read_as_they_were_meant(app, visit, llm):
    llm.script, page = reader, visit("evidence")
    passage, options = page.get_by_label("Passage", exact=True), page.get_by_label("Options")
    passage.fill(wrapped := "\n".join(re.findall(".{1,16}", passage.input_value())))
    options.fill("兔子撞上树桩，\n折断脖子死了。\n宋人后来又得到了兔子。")
    press(page, "Ask")
    refused(page, "may go on in the next line")
    options.fill("A．宋人耕田  B．楚人耕田\nC．兔走触株，折\n颈而死\nD．宋人后来又得到了兔子")
    press(page, "Ask")
    expect(page.get_by_role("heading", level=2)).to_have_text("Answer: D")
    expect(page.locator(".claim > .stem")).to_have_text(
        ["A. 宋人耕田", "B. 楚人耕田", "C. 兔走触株，折颈而死", "D. 宋人后来又得到了兔子"]
    )
    quotes = [
        "".join(text.split())
        for text in page.locator(".claim").nth(2).locator(".quote .text").all_text_contents()
    ]
    assert "田中有株，兔走触株，折颈而死。" in quotes and "田中有株，兔走触株，折颈而死。" not in wrapped


def test_a_tie_a_failed_translation_and_a_stale_answer_are_shown_as_such(app, visit, llm):
    llm.script = lambda call: failure(400, "不能翻译") if is_translation(call) else "答案：A"
    press(page := visit("evidence"), "Ask")
    expect(page.get_by_role("heading", level=2)).to_have_text("A tie between A and B and C")
    expect(page.locator(".claim.right")).to_have_count(0)
    expect(page.get_by_text("The translation failed")).to_contain_text("不能翻译")
    expect(stale := page.locator(".stale")).to_have_count(0)
    usual = (stem := page.get_by_label("Question", exact=True)).input_value()
    stem.fill("正确的一项是")
    expect(stale).to_contain_text("have changed since this answer")
    stem.fill(usual)
    expect(stale).to_have_count(0)
    stem.fill("正确的一项是")
    expect(stale).to_be_visible()
    press(page, "Ask")
    expect(stale).to_have_count(0)


def test_the_evidence_shows_each_clauses_verdict_and_the_notes(llm, tmp_path):
    (tmp_path / "words.csv").write_text("word,annotation\n愠,<i>恼怒</i>\n", encoding="utf-8")
    settings = ["llm.model=tuned", f"llm.base_url={llm.url}", f"solver.dictionary={tmp_path / 'words.csv'}"]
    settings += [
        "solver.strategy=chain_of_thought",
        "solver.translate=false",
        "solver.unit=phrase",
    ]
    llm.script = lambda call: "1" if "【要核对的说法】\n人不知" in call.prompt else "0"
    resources = Resources(load_config(settings, "app"), None, tmp_path)
    question = Question("", "正确的一项是", ("学而不习", "人不知而不愠"), "", PASSAGE)
    html = evidence.report(question, resources.solve(question), "phrase")
    assert re.findall("<b>(.*?)</b>", html) == ["愠", "does not hold", "holds"]
    assert (
        "Answer: B" in html and "<mark>人不知而不愠，</mark><sup>AB</sup>" in html and "&lt;i&gt;恼怒" in html
    )
    assert [path.name for path in tmp_path.iterdir()] == ["words.csv"]  # and no reply
