"""Finds names and addresses in Chinese, Japanese, Korean and Thai, which have no capitals to go by."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import regex

from workspaces.privacy.formats import DetailKind, Span
from workspaces.privacy.vocabulary import UNSPACED, known_names

_ANY = regex.compile(f"[{UNSPACED}]")
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_HAN, _KANJI = r"\p{Han}", r"[\p{Han}\p{Katakana}ー・]"
# Characters that end a Chinese name by being the next word.
_NEXT_WORDS = "的是在和与與了说說先女小老您你我他她们們请請已于於要想给給把被也都不有来來电電订訂"
_GIVEN = rf"(?:(?![{_NEXT_WORDS}]){_HAN}|小(?!姐))"
# Family names that seldom begin an ordinary word.
_PLAIN_CHINESE = "王李刘劉陈陳杨楊赵趙吴吳孙孫郭郑鄭冯馮邓鄧曹彭萧蕭蔡潘袁徐朱胡"
_NOT_PEOPLE = regex.compile(
    "客|皆|各位|担当者?|者$|^[仕同模多異神奥子]$|苦労|世話|疲|[谢謝]{2}|^(?:고객|선생|사장|회원|담당자|손|여러분)$"
)
_ADDRESS = regex.compile(
    rf"(?:{_KANJI}{{1,8}}[都道府県市区區町村省路街巷郡]){{1,5}}{_KANJI}{{0,8}} ?"
    rf"(?:\d{{1,5}}(?:丁目|番地?|[号號]楼?|单元|室|[-ー](?=\d))){{1,5}}\d{{0,5}}"
    rf"(?: ?{_KANJI}{{2,12}} ?\d{{2,4}}(?:号室)?)?"
    r"|(?:\p{Hangul}{1,8}[시도구군] ){0,3}\p{Hangul}{2,8}\d{0,3}(?:로|길) ?\d{1,4}(?:-\d{1,4})?"
    r"(?![[\d\p{Hangul}]--[에으입]])(?:,? \d{1,4}[동호층]){0,3}"
    r"|\d{1,4}(?:/\d{1,4})?(?: (?:หมู่|ถนน|ซอย|แขวง|เขต|ตำบล|อำเภอ|จังหวัด)\p{Thai}{0,30}(?: \d{1,5})?){1,6}",
    regex.V1,
)


def unspaced_spans(text: str) -> Iterator[Span]:
    if not _ANY.search(text):
        return
    yield from ((*match.span(), DetailKind.ADDRESS) for match in _ADDRESS.finditer(text))
    japanese, chinese, others = _patterns()
    for pattern in (*(japanese if _KANA.search(text) else chinese), *others):
        for match in pattern.finditer(text):
            if not _NOT_PEOPLE.search(match[1]):
                yield *match.span(1), DetailKind.NAME


@cache
def _patterns() -> list[list[regex.Pattern[str]]]:
    """Compile the patterns for Japanese, for Chinese and for any text. Each one's first group is the name."""
    names = known_names()

    def family(language: str) -> list[str]:
        return [name for name in names.by_language[language] - names.given.keys() if _ANY.match(name)]

    japanese = [
        rf"({_KANJI}{{1,12}}(?: {_KANJI}{{1,6}})?) ?"
        r"(?:様|さま|さん|氏(?!名)|殿|ちゃん|くん|と申し|といいます)",
        rf"(?:名前は|氏名[:は]|名前:|宛名[:は]) ?"
        rf"({_KANJI}{{1,12}}(?: {_KANJI}{{1,6}})?|\p{{Hiragana}}{{2,8}}(?=です))",
        rf"\n({_HAN}{{1,3}} {_HAN}{{1,3}})\s*\Z",
        rf"私は({_HAN}{{2,3}} ?{_HAN}{{1,3}})です",
        rf"(?<!{_HAN})((?=..)\L<japanese>(?<={_HAN}{{2}})(?: ?(?![様氏殿]){_HAN}){{0,3}})",
    ]
    chinese = [
        rf"(\L<chinese>{_GIVEN}{{0,2}})(?:先生|女士|小姐|老师|老師|经理|經理|,?[您你]好)",
        rf"(?:我叫|我是|我姓|名字[是叫]|姓名[:是]?|[收联聯][件系繫货]人[:是]?"
        r"|客户|客戶|联系|聯繫|[亲親尊][爱愛敬]的) ?"
        rf"(\L<chinese>{_GIVEN}{{1,2}})",
        rf"\n(\L<chinese>{_GIVEN}{{1,2}})(?: ?敬上)?\s*\Z",
        rf"((?<![行国國女桃])[{_PLAIN_CHINESE}]{_GIVEN}{{1,2}}|(?<![一两这那每几纸紧主扩])[张張]{_GIVEN}{{1,2}})",
    ]
    others = [
        r"(?<!\p{Hangul})(\L<korean>\p{Hangul}{1,2}?) ?(?:고객님|님|씨|(?<= )(?:드림|올림)$)",
        r"(?:저는|안녕하세요[,.]?|이름은|이름:|성명:|성함:) ?(\L<korean>\p{Hangul}{2})"
        r"(?=입니다|이에요|예요|이고|라고|이라|\P{Hangul}|$)",
        r"(?<!\p{Hangul})([김박윤]\p{Hangul}{2})(?=[은는이가을를의에입]|\P{Hangul}|$)",
        r"(?:ชื่อ|(?:(?<!ขอบ)คุณ|ดิฉัน|ผม)(?=\L<thai>)|นางสาว|นาย|นาง) ?"
        r"((?:\L<thai>|\p{Thai}{2,20})(?: \p{Thai}{2,20}(?!\p{Thai}))?)",
    ]
    lists: dict[str, Any] = {
        "japanese": family("ja"),
        "chinese": [name for name in names.by_language["zh"] if len(name) == 1 or name in ("欧阳", "司马")],
        "korean": family("ko"),
        "thai": [name for name in names.by_language["th"] if len(name) > 3],
    }
    return [
        [regex.compile(pattern, regex.MULTILINE, ignore_unused=True, **lists) for pattern in some]
        for some in (japanese, chinese, others)
    ]
