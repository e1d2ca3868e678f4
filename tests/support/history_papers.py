"""A Chinese paper typeset as a PDF, and a model that plays the HRBench builder's steps on any such paper.

typeset(folder / "论文.pdf")
with scripted_server(historian) as server: ...  # llm.base_url=server.url
"""

import json
import re

from reportlab.lib.pagesizes import A5
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfgen.canvas import Canvas

from hrtune.builder import prompts
from hrtune.files import TINY, read_hrbench

FONT, WORK = "STSong-Light", "《史料选辑》"
WIDTH, ROWS = 26, 9  # characters a line and lines a page: few, so that quotations run over both
# Model-written placeholders, which argue nothing.
TRUE = [
    "朝廷的政令随财力而变化。",
    "地方与中央之间长期互相牵制。",
    "民间生计受到战争的拖累。",
    "制度大多沿袭前代再加损益。",
    "商人主导了官员的选任。",
    "边疆形势取决于气候冷暖。",
    "礼仪之争源自历法的分歧。",
    "漕运的兴衰牵动都城的迁徙。",
    "豪族凭借庄园左右乡里。",
    "货币改铸引起了物价波动。",
    "科举使寒门得以入仕。",
    "寺院经济侵占了国家的户口。",
    "水利工程多由地方出资。",
    "军镇将领逐渐世袭其职。",
    "盐铁专卖充实了边防经费。",
    "史官记事常有所避讳。",
    "外戚与宦官交替当权。",
    "市舶贸易带来了香料。",
]
FALSE = "相反"  # takes the place of a true claim's first two characters


def passages(count=12, start=0):
    """Classical sentences from the questions that come with the project."""
    sources = (
        source.partition("——")[0].strip() for question in read_hrbench(TINY) for source in question.sources
    )
    found = [text for text in dict.fromkeys(sources) if len(text) > 12 and not re.search("[“”…]", text)]
    return [found[(start + number) % len(found)] for number in range(count)]


def paragraphs(quoted):
    return [f"关于这一时期的情形，旧籍有如下记载：“{text}”^这段文字值得细读。" for text in quoted]


def typeset(path, quoted=None, year=2023, encrypt=None):
    """With a running head, page numbers, raised footnote marks (for each ^) and footnotes. Returns `path`."""
    pdfmetrics.registerFont(UnicodeCIDFont(FONT))
    canvas = Canvas(str(path), pagesize=A5, encrypt=encrypt, invariant=True)
    indented = (f"\u3000\u3000{text}" for text in paragraphs(quoted or passages()))
    lines = [text[at : at + WIDTH] for text in indented for at in range(0, len(text), WIDTH)]
    note = 0
    for page, start in enumerate(range(0, len(lines), ROWS), 1):
        canvas.setFont(FONT, 9)
        canvas.drawString(50, 560, f"史学试刊 {year}年第2期" if year else "史学试刊")
        text, first = canvas.beginText(50, 490), note + 1
        for line in lines[start : start + ROWS]:
            for piece in re.split(r"(\^)", line):
                note += piece == "^"
                text.setFont(FONT, 7 if piece == "^" else 12, leading=22)
                text.setRise(5 if piece == "^" else 0)
                text.textOut(str(note) if piece == "^" else piece)
            text.textLine()
        canvas.drawText(text)
        canvas.setFont(FONT, 8)
        for row, number in enumerate(range(first, note + 1)):
            canvas.drawString(50, 130 - 12 * row, f"[{number}] {WORK}，1998年第3期，第{number + 40}页。")
        canvas.drawString(200, 30, f"· {page} ·")
        canvas.showPage()
    canvas.save()
    return path


def scan(path, pages=2):
    """Pictures of pages, with only a page number as text."""
    from PIL import Image

    canvas = Canvas(str(path), pagesize=A5)
    for page in range(pages):
        canvas.drawInlineImage(Image.effect_noise((40, 60), 50), 0, 0, *A5)
        canvas.drawString(200, 30, str(page + 1))
        canvas.showPage()
    canvas.save()
    return path


def step(call):
    """Which of the builder's steps a call belongs to, if any."""
    openings = {"true": prompts.EXTRACT, "false": prompts.MISLEAD, "guess": prompts.GUESS}
    openings |= {"check": tuple(prompts.CHECK.values()), "gap": prompts.GAP}
    return next((name for name, text in openings.items() if asked(call).startswith(text)), None)


def asked(call):
    return call.body["messages"][0]["content"]


def reading(number, text="这则记载"):
    return {"source": number, "shows": f"旧籍提到{text[:6].strip('，。')}等情形"}


def tagged(call, tag):
    return asked(call).partition(f"<{tag}>\n")[2].partition(f"\n</{tag}>")[0]


def viewpoints(call):
    """As many new ones as are asked for, each over three of the quotations in the paper."""
    quoted, found = re.findall("“([^“”]+)”", tagged(call, "论文")), []
    for index, claim in enumerate(TRUE if len(quoted) >= 3 else []):
        three = [quoted[(3 * index + index // 4 + number) % len(quoted)] for number in range(3)]
        readings = [reading(number, text) for number, text in enumerate(three, 1)]
        steps = [
            {"premises": readings[:2], "conclusion": "两处记载可以互相印证"},
            {"premises": [{"step": 1}, readings[2]], "conclusion": claim},
        ]
        found.append({"claim": claim, "sources": [{"quote": q, "work": WORK} for q in three], "steps": steps})
    count = int(re.findall(r"写出(\d+)个观点", asked(call))[-1])
    return [viewpoint for viewpoint in found if viewpoint["claim"] not in tagged(call, "已有观点")][:count]


def refuted(claim):
    return {"claim": claim, "steps": [{"premises": [reading(1), reading(2)], "conclusion": "此说没有根据"}]}


def historian(call):
    """A step of a scripted server. To anything but the builder's prompts, it answers A."""
    match step(call):
        case "true":
            reply = {"viewpoints": viewpoints(call)}
        case "false":
            reply = refuted(FALSE + tagged(call, "原观点")[2:])
        case "gap":
            reply = {"analysis": "证据不足。", "follows": False, "steps": refuted("")["steps"]}
        case "guess":
            reply = {"probability": 50}
        case "check":
            reply = {"analysis": "可以成立。", "verdict": "keep"}
        case _:
            return "答案：A"
    return json.dumps(reply, ensure_ascii=False)
