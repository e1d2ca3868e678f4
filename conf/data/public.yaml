# Classical works, poetry and Chinese Wikipedia in the paper's mix. demo.yaml explains the keys.
path: null # your own file or folder; it replaces `sources` and `mix`
prepared: null # the folder of this corpus once prepared: training then does not look at the sources
text_field: text # the field(s) that hold the text in records and tables
encoding: null # of your own text files; null is the top-level `encoding`
commentary: true # keep the notes of Mandoku files, each as a document of its own

assets: # pinned downloads that the sources share
  poetry:
    npm: chinese-poetry
    version: 2.0.1
    sha256: 25b549e46919c3a0569db6b68ddc96956b04a484ea4518ad2bbd4f137e307e86
    folder: dist
    path: null # a local copy of that folder
  works:
    git: https://github.com/NiuTrans/Classical-Modern.git
    commit: 4e746ea9fa99c3c0d7051c45397330bef7b0962d
    folder: 古文原文
    path: null

# The 327 works are model-labelled, loosely after the four traditional divisions: philosophy takes the
# technical and religious works and most encyclopedias, and literature takes fiction and drama.
sources: # of two copies of a document, the earlier source's is kept; null leaves a source out
  classics:
    category: classics
    asset: works
    path: null # your own texts instead
    max_characters: null # stop reading after this many
    include: [
      论语/*, 孟子/*, 大学章句集注/*, 中庸/*, 孝经/*, 尚书/*, 礼记/*, 周礼/*, 仪礼/*, 大戴礼记/*,
      左传/*, 公羊传/*, 谷梁传/*, 易传/*, 尔雅/*, 春秋繁露/*, 韩诗外传/*, 匡谬正俗/*,
    ]
  history:
    category: history
    asset: works
    path: null
    max_characters: null
    include: [
      万历野获编/*, 三事忠告/*, 三国志/*, 三朝北盟会编/*, 东京梦华录/*, 东观奏记/*, 九州春秋/*,
      书目答问/*, 五代史阙文/*, 五代新说/*, 元史/*, 入蜀记/*, 列女传/*, 北史/*, 北户录/*, 北齐书/*,
      十七史百将传/*, 十六国春秋别传/*, 华阳国志/*, 南史/*, 南唐书/*, 南齐书/*, 历代兵制/*, 史记/*,
      史通/*, 后汉书/*, 吴船录/*, 吴越春秋/*, 周书/*, 唐六典/*, 唐才子传/*, 国语/*, 大唐创业起居注/*,
      大唐西域记/*, 奉天录/*, 宋书/*, 宋史/*, 岭外代答/*, 平宋录/*, 庐山记/*, 徐霞客游记/*, 战国策/*,
      新五代史/*, 新唐书/*, 旧五代史/*, 旧唐书/*, 明儒学案/*, 明史/*, 明季北略/*, 明季南略/*, 晋书/*,
      晏子春秋/*, 松漠纪闻/*, 梁书/*, 武林旧事/*, 水经注/*, 汉书/*, 汉官六种/*, 江南野史/*,
      洛阳伽蓝记/*, 清代名人轶事/*, 清史稿/*, 睡虎地秦墓竹简/*, 竹书纪年/*, 续资治通鉴/*, 英雄记/*,
      蛮书/*, 西夏书事/*, 读通鉴论/*, 贞观政要/*, 资治通鉴/*, 越绝书/*, 辽史/*, 过江七事/*, 通典/*,
      逸周书/*, 都城纪胜/*, 金史/*, 陈书/*, 隋书/*, 靖康传信录/*, 高士传/*, 魏书/*, 册府元龟/*,
    ]
  philosophy:
    category: philosophy
    asset: works
    path: null
    max_characters: null
    include: [
      三十六计/*, 三命通会/*, 三字经/*, 三略/*, 中论/*, 中说/*, 九章算术/*, 乾坤大略/*, 了凡四训/*,
      云笈七签/*, 五灯会元/*, 亢仓子/*, 人物志/*, 传习录/*, 伤寒论/*, 何博士备论/*, 便宜十六策/*,
      僧伽吒经/*, 公孙龙子/*, 六韬/*, 兵法二十四篇/*, 农桑辑要/*, 冰鉴/*, 列子/*, 刘子/*, 北山酒经/*,
      医学源流论/*, 千字文/*, 千金方/*, 古画品录/*, 司马法/*, 名贤集/*, 吕氏春秋/*, 吴子/*, 呻吟语/*,
      商君书/*, 四圣心源/*, 园冶/*, 困学纪闻/*, 围炉夜话/*, 增广贤文/*, 墨子/*, 夜航船/*, 天工开物/*,
      天玉经/*, 太平御览/*, 太白阴经/*, 奇经八脉考/*, 孔子家语/*, 孙子兵法/*, 孙膑兵法/*, 容斋随笔/*,
      将苑/*, 尉缭子/*, 尹文子/*, 帝范/*, 幼学琼林/*, 庄子/*, 弟子规/*, 心经/*, 悟真篇/*, 慎子/*,
      扁鹊心书/*, 扬子法言/*, 投笔肤谈/*, 折狱龟鉴/*, 抱朴子/*, 撼龙经/*, 文始真经/*, 文子/*,
      文昌孝经/*, 无量寿经/*, 日知录/*, 明夷待访录/*, 智囊(选录)/*, 月波洞中记/*, 本草纲目/*,
      朱子家训/*, 权谋残卷/*, 李卫公问对/*, 李虚中命书/*, 格言联璧/*, 梦溪笔谈/*, 棋经十三篇/*,
      武经总要/*, 洗冤集录/*, 淮南子/*, 渊海子平/*, 温病条辨/*, 滴天髓阐微/*, 潜夫论/*, 濒湖脉学/*,
      灵城精义/*, 焦氏易林/*, 疑龙经/*, 白虎通义/*, 百家姓/*, 百战奇略/*, 盐铁论/*, 知言/*,
      神农本草经/*, 神峰通考/*, 神相全编/*, 管子/*, 素书/*, 练兵实纪/*, 翠微先生北征录/*, 老子/*,
      老子想尔注/*, 老老恒言/*, 肘后备急方/*, 艺文类聚/*, 艺舟双楫/*, 茶经/*, 荀子/*, 药性歌括四百味/*,
      菜根谭/*, 葬书/*, 葬法倒杖/*, 虎钤经/*, 论衡/*, 说苑/*, 贾谊新书/*, 近思录/*, 郁离子/*,
      金匮要略/*, 针灸大成/*, 针灸甲乙经/*, 阴符经/*, 随园食单/*, 难经/*, 韩非子/*, 颜氏家训/*,
      食疗本草/*, 饮膳正要/*, 鬼谷子/*, 黄帝内经/*, 黄帝四经/*, 黄庭经/*, 齐民要术/*, 龙文鞭影/*,
    ]
  literature:
    category: literature
    asset: works
    path: null
    max_characters: null
    include: [
      三侠五义/*, 三刻拍案惊奇/*, 三国演义/*, 三遂平妖传/*, 世说新语/*, 东周列国志/*, 东游记/*,
      乐府诗集/*, 二刻拍案惊奇/*, 伯牙琴/*, 何典/*, 儒林外史/*, 初刻拍案惊奇/*, 剪灯新话/*, 北游记/*,
      十二楼/*, 升庵诗话/*, 南北史演义/*, 南游记/*, 博物志/*, 古今谭概/*, 唐传奇/*, 喻世明言/*,
      声律启蒙/*, 太平广记/*, 夷坚志/*, 孽海花/*, 官场现形记/*, 封神演义/*, 小窗幽记/*, 山海经/*,
      常言道/*, 幽明录/*, 幽梦影/*, 搜神后记/*, 搜神记/*, 文心雕龙/*, 新齐谐/*, 曾国藩家书/*, 杨家将/*,
      桃花扇/*, 梦窗稿/*, 水浒传/*, 沧浪诗话/*, 济公全传/*, 浮生六记/*, 海上花列传/*, 漱华随笔/*,
      牡丹亭/*, 狄公案/*, 玉簪记/*, 琵琶记/*, 神仙传/*, 穆天子传/*, 窦娥冤/*, 笑林广记/*, 笠翁对韵/*,
      红楼梦/*, 绣云阁/*, 绿野仙踪/*, 老残游记/*, 聊斋志异/*, 花月痕/*, 西京杂记/*, 西厢记/*,
      西汉演义/*, 西湖梦寻/*, 警世通言/*, 训蒙骈句/*, 词源/*, 诗人玉屑/*, 诗品/*, 酉阳杂俎/*,
      醒世恒言/*, 镜花缘/*, 长生殿/*, 闲情偶寄/*, 阅微草堂笔记/*, 陶庵梦忆/*, 隋唐演义/*, 随园诗话/*,
      雍正剑侠图/*, 鬼神传/*, 龙川别志/*,
    ]
  poetry:
    category: literature
    asset: poetry
    path: null
    max_characters: null
    include: [quantangshi/poet.*.json, songci/ci.song.*.json, yuanqu/*.json]
    text_field: paragraphs
  modern:
    category: modern
    hub: {name: wikimedia/wikipedia, config: 20231101.zh, split: train, revision: null}
    path: null
    max_characters: null

mix: # category -> share of training, in any unit; null keeps the natural proportions
  classics: 0.31
  history: 9.37
  philosophy: 2.81
  literature: 18.74
  modern: 68.77 # the paper's news, technical writing and fiction together

punctuator: null # the folder of a model that punctuates the documents that have no punctuation
segmenter: ltp # ltp | jieba: where word boundaries come from
ltp_model: LTP/legacy # hub id or folder; the neural LTP/small takes 100 times as long
ltp_device: cpu # cpu | cuda
heldout: 0.02 # fraction of documents
max_document_characters: 4096 # longer texts are cut at paragraph ends
deduplicate: near # near | exact | none
near_threshold: 0.7 # Jaccard similarity of character trigrams from which a document is a copy
workers: null # processes; null is one for each core
