"""The start of the Analects, laid out as a Kanripo file of a woodblock edition is. The notes are made up."""

WOODBLOCK = """\
# -*- mode: mandoku-view -*-
#+TITLE: 論語
<pb:KR1h0004_WYG_001-1a>¶
論語卷第一¶
　　　　　　　　魏　何晏　集解¶
子曰學而時習之不亦説乎(子曰時者/以時誦習)¶
(也不亦/樂乎)有朋自遠方來不亦樂乎人¶
不知而不愠不亦君子乎有子曰其爲¶
人也孝&KR0628;而好犯上者鮮矣孔子¶
<pb:KR1h0004_WYG_001-1b>¶
曰巧言令色鮮矣仁曾<md:KR1h0004_SBCK_001-2a>¶子曰吾日三省¶
吾身不亦可乎¶
子曰道千乘之國敬事而信節用而愛¶
人¶
"""
FIRST = "子曰學而時習之不亦説乎有朋自遠方來不亦樂乎人不知而不愠不亦君子乎"
FIRST += "有子曰其爲人也孝&KR0628;而好犯上者鮮矣孔子曰巧言令色鮮矣仁曾子曰吾日三省吾身不亦可乎"
NOTE = "子曰時者以時誦習也不亦樂乎"
SECOND = "子曰道千乘之國敬事而信節用而愛人"


def wrapped(paragraphs, width, between="\n"):
    return between.join(
        "\n".join(text[i : i + width] for i in range(0, len(text), width)) for text in paragraphs
    )
