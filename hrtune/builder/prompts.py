"""What the model is told. The examples are model-written, over sentences of the Shiji."""

import json
from collections.abc import Sequence

from hrtune.builder.forms import Argument
from hrtune.hrbench import numbered_sources

_CHAIN = """\
推理链（steps）的规则：
- 共1至5步。每一步由2至4个不同的前提得出一个结论，孤证不立。
- 前提有两种：{"source": 史料的序号, "shows": "这一则史料说明了什么"}，
  或 {"step": 前面某一步的序号}。序号从1起。
- 除最后一步外，每一步的结论都要被后面的步骤用到。
- 序号只写在 source 和 step 里，文字中不要出现“史料1”“推论2”之类的说法，也不要用箭头。
- 答题的人只看得到史料，看不到论文：推理只能依靠史料、常识和逻辑。文字力求简短。"""

EXTRACT = f"""\
你要为历史推理测验整理素材。请从下面的论文中找出凭史料可以论证的观点，并还原各自的论证。

- 各个观点各讲一件事，互不重复。每个观点（claim）是一个能独立读懂的陈述句，约20至40字，不提“本文”或“作者”。
- 观点要具体，例如两件事的异同、先后、因果或轻重。熟悉通史而没有读过这些史料的人，应当断定不了它的对错；
  教科书上的定论和放之四海皆准的话都不要写。
- 每个观点列出2至4则史料（sources），每则都要在推理链中用到，单看其中一则得不出这个观点。
- 一手史料优先，其次是论文转述的史实和前人的研究；作者自己的议论不算史料。
- quote 必须逐字抄自论文，程序会逐字核对。要抄完整的句子；节略处用“……”，但不要略去人物、时间和场合。
- work 是论文所注的说话人或出处，人名和书名照论文的写法。论文没有注明就留空，不要凭记忆补写。
- 观点中的人物、时代和先后，都要能从 quote 或 work 中看出来。史料的次序会被打乱，不能用来判断先后。
- 论文中没有这么多观点时，有几个写几个。

{_CHAIN}
- 最后一步的结论就是该观点。

只回复一个 JSON 对象。下面是只含一个观点的示例，它与这篇论文无关：
{{"viewpoints": [{{"claim": "秦的统一措施由中央推行，兼及行政与日常制度。", "sources": [\
{{"quote": "分天下以为三十六郡，郡置守、尉、监。", "work": "《史记·秦始皇本纪》"}}, \
{{"quote": "一法度衡石丈尺。车同轨。书同文字。", "work": "《史记·秦始皇本纪》"}}, \
{{"quote": "天下之事无小大皆决于上", "work": ""}}], "steps": [\
{{"premises": [{{"source": 1, "shows": "各地改设同样的郡级官职"}}, \
{{"source": 2, "shows": "度量和文字有了统一标准"}}], \
"conclusion": "行政与日常制度都被划一"}}, \
{{"premises": [{{"step": 1}}, {{"source": 3, "shows": "政务由皇帝裁决"}}], \
"conclusion": "秦的统一措施由中央推行，兼及行政与日常制度。"}}]}}]}}"""

MISLEAD = f"""\
你要为历史推理测验编写干扰项。下面的原观点凭史料是成立的。请改动其中的一个要点，使它变成一个被史料否定的观点（claim），\
并用推理链驳倒它。试题只出你改写的这一句，不出原观点。

- 要合看至少两则史料才能发现它的错误，例如先后颠倒、多少互换、因果倒置或张冠李戴。
- 它必须与史料抵触，不能只是史料没有提到。
- 熟悉通史而没有读过这些史料的人，应当觉得它至少和原观点一样可信。要改凭常识推不出、
  一般人也记不住的细节，不要改大的趋向。
- 字数、句式和语气都与原观点相同：原来讲相同的仍讲相同，原来讲相异的仍讲相异。
- 不要添加“完全”“唯一”“始终”一类绝对的词，也不要删去原有的限定语。
- 不要与同题的其他观点重复或抵触。

{_CHAIN}
- 最后一步的结论要说明该观点错在哪里。

只回复一个 JSON 对象。下面的示例与这些史料无关：
{{"claim": "秦设郡之后，地方政务主要由郡守自行裁断。", "steps": [{{"premises": [\
{{"source": 1, "shows": "郡守之外另有尉和监分掌其权"}}, {{"source": 3, "shows": "政务由皇帝裁决"}}], \
"conclusion": "郡守上受皇帝节制、旁有同僚牵制，难以自行裁断"}}]}}"""

GUESS = """\
下面是一句关于中国历史的陈述。不查资料，只凭你的知识和常识，估计它属实的可能性，用0至100表示。

只回复一个 JSON 对象：{"probability": 数字}"""

GAP = f"""\
你要审查历史推理测验中的一个选项。只凭下面的史料，能否得出这个观点？观点即使合乎史实，史料也未必足以证明它：\
不要用你记得的史实去补足。细心的读者凭这些史料有理由得出它，就算能够得出。

不能得出时，写一条推理链，通常一步即可：举出与观点最相关的史料，说明它们各自只证明了什么，结论指出还缺什么证据。

{_CHAIN}

只回复一个 JSON 对象，先在 analysis 中简要分析。能够得出时回复 {{"analysis": "……", "follows": true}}。\
不能得出时的示例如下，它与这些史料无关：
{{"analysis": "……", "follows": false, "steps": [{{"premises": [\
{{"source": 1, "shows": "各地改设同样的郡级官职"}}, {{"source": 3, "shows": "政务由皇帝裁决"}}], \
"conclusion": "所见都是行政上的措施，没有日常制度也被划一的证据"}}]}}"""

_VERDICT = f"""\
{_CHAIN}

只回复一个 JSON 对象，先在 analysis 中简要分析，再给出以下三种结论之一：
{{"analysis": "……", "verdict": "keep"}} 表示观点和推理链都不必改；
{{"analysis": "……", "verdict": "revise", "claim": "……", "steps": [……]}} 给出改动最小的修订。
改了 claim 就要同时给出与之相配的 steps；只改 steps 时可以省略 claim；
{{"analysis": "……", "verdict": "reject"}} 表示小改也无济于事。"""

CHECK = {
    True: f"""\
你要审查历史推理测验中的一个正确选项。只凭下面的史料，能否得出这个观点？推理链的每一步是否站得住，
是否如实解读了史料？观点中的每个细节，包括人物、场合和先后，是否都能从史料中看出来？
史料的次序会被打乱，不能用来判断先后。
证据不足时，把观点改到史料所能支持的程度，但不要靠“可能”“或许”一类的词；修订后它仍须正确，推理链的最后一步仍须得出它。

{_VERDICT}""",
    False: f"""\
你要审查历史推理测验中的一个干扰项。这个观点是否确实与下面的史料抵触？是否要合看至少两则史料才能识破？
推理链是否真的驳倒了它？它若其实成立，或不读史料也能识破，就加以修订；修订后它仍须错误，字数不变，
推理链的最后一步仍须驳倒它。

{_VERDICT}""",
}


def extract(text: str, count: int, known: Sequence[str]) -> str:
    earlier = f"{_tagged('已有观点', known)}\n\n不要重复已有观点，尽量选用别的史料。" if known else ""
    request = f"请按开头的要求写出{count}个观点，回复 JSON，史料须逐字抄自论文。"
    return f"{EXTRACT}\n\n{_tagged('论文', [text])}\n\n{earlier}{request}"


def mislead(sources: Sequence[str], true: str, others: Sequence[str]) -> str:
    shown = {"史料": [numbered_sources(sources)], "同题的其他观点": others, "原观点": [true]}
    return "\n\n".join([MISLEAD, *(_tagged(tag, lines) for tag, lines in shown.items())])


def guess(claim: str) -> str:
    return f"{GUESS}\n\n{_tagged('陈述', [claim])}"


def gap(sources: Sequence[str], claim: str) -> str:
    return f"{GAP}\n\n{_tagged('史料', [numbered_sources(sources)])}\n\n{_tagged('观点', [claim])}"


def check(sources: Sequence[str], argument: Argument, is_true: bool) -> str:
    shown = json.dumps(argument.model_dump(exclude_none=True), ensure_ascii=False)
    return f"{CHECK[is_true]}\n\n<史料>\n{numbered_sources(sources)}\n</史料>\n\n<待审>\n{shown}\n</待审>"


def _tagged(tag: str, lines: Sequence[str]) -> str:
    return "\n".join([f"<{tag}>", *lines, f"</{tag}>"])
