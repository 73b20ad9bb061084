"""Splits a text into words, and tells ordinary words from names by lists that are loaded when needed."""

import pkgutil
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import import_module

import regex

# English given names that are more often plain words. They count as names only by their place in a sentence.
_WORDS_TOO = frozenset(
    """amber angel aria aura aurora basil beau bill carter charity chase christian crystal curt daisy dale
    dawn dean destiny don ebony edit else ester eve faith flora frank german grace grant guy hardy hazel
    holly hope hunter iris ivy jack jade jasmine job joy junior kelvin lance lean line lucky mare marina
    marine mark mason mats max maxim may nadir nick olive pascal patience per pierce ray roger rose rosemary
    ruby rune said sandy summer tea teddy theres till urban valentine victor viola violet""".split()
)
# They are written with a capital, or are too new or too informal for the dictionary.
_NOT_NAMES = frozenset(
    """monday tuesday wednesday thursday friday saturday sunday january february march april may june july
    august september october november december mon tue wed thu fri sat sun jan feb mar apr jun jul aug sep
    sept oct nov dec english french spanish italian chinese japanese european american british christmas i
    im ive dont didnt doesnt isnt wasnt hasnt havent cant wont couldnt whats thats ok pls thx asap faq etc
    markdown""".split()
)
# Widely used products that the dictionaries lack. A team's own are known from its mission and lessons.
_PRODUCTS = frozenset(
    """airbnb airflow airtable akamai alipay amex android angular ansible apache asana atlassian auth azure
    bitbucket bitcoin bluetooth centos chromebook chromium cloudflare confluence cypress databricks datadog
    debian deno discord django docker dropbox drupal ebay elasticsearch eslint ethereum etsy facebook fastapi
    fedex figma firebase firefox flask github gitlab gmail golang google gradle grafana graphql hadoop heroku
    hotmail hubspot instagram istio javascript jira jupyter kafka keycloak kibana klarna kotlin kubernetes
    laravel linkedin linux logstash lyft macbook magento mailchimp mastercard matplotlib memcached microsoft
    mongodb mozilla mysql netflix netlify nginx nodejs numpy nvidia okta ollama outlook paypal pinterest
    playwright postgres postgresql powerpoint prometheus pydantic pytest pytorch quickbooks reddit redis
    revolut salesforce samsung scala sendgrid sharepoint shopify skype snapchat splunk spotify sqlite
    squarespace supabase symfony tensorflow terraform tiktok trello twilio typescript uber ubuntu unicode
    unix venmo vercel vite vue webpack whatsapp wifi wikipedia woocommerce wordpress xbox xcode xero youtube
    zapier zelle zendesk zoho""".split()
)
# The dictionaries' codes, where those of the other lists differ.
_DICTIONARY_OF = {"no": "nb", "hr": "hbs"}
_SHORTEST_PART = 4
# Written without spaces, or with endings joined to a name. `unspaced.py` reads those.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
WORD = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]+"
_WORD = regex.compile(WORD, regex.V1)
_OPENING = re.compile(r"[.!?:\n|>\"“„«(\[*#•¿¡—…]|(?:^|\s)-\s")
_CODE = re.compile(
    r"""
    ^\ {0,3}```(?!(?:te?xt|md|markdown|csv|email)\b)\w(?s:.*?)(?:^\ {0,3}```|\Z)
    | ^\ {0,3}```.* | `[^`\n]{1,200}` | \b(?:https?://|www\.)\S+ | </?[a-z][^<>\n]{0,200}>
    # A diff's hunk.
    | ^@@\ -\d.*(?:\n[-+\ ].*)*
    # A line of code outside a fence.
    | ^[ \t]*+(?:
        (?:def|class|import|from\ \S+\ import|return|const|let|var|func|fn|elif|except|raise)\ .*
        | (?:SELECT|FROM|WHERE|\$)\ .*
        | [\w.\[\]]{1,80}\ ?[-+:]?=.* | [\w.]{1,80}\(.* | .*(?:[{}]|\);|\):)[ \t]*$
    )
    # Such as snake_case, a.path/name, call() and --option.
    | (?<![\w.])\w{1,60}(?:(?:_|\.(?=[a-z])|::)\w{1,60}){1,9}
    | \b\w{1,60}\((?!s\)) | (?<!\S)(?:--?|~?/)[a-z][\w/.-]*
    """,
    re.VERBOSE | re.MULTILINE,
)


@dataclass(frozen=True)
class KnownNames:
    """The names that people have, in lower case."""

    # With the number of countries' lists that have each.
    given: Counter[str]
    # Given names and family names, of all languages and of each.
    every: frozenset[str]
    by_language: Mapping[str, set[str]]


@dataclass(frozen=True)
class WordFacts:
    """What is known of a word, wherever it stands."""

    # A dictionary has it, and not only as a proper noun.
    is_ordinary: bool
    # Such as "the" and "will".
    is_function_word: bool
    # Some people have this name. For an ordinary word, only those who speak the text's languages count.
    is_listed: bool
    is_given_name: bool
    # In any country.
    may_be_given_name: bool
    # A given name that is hardly ever anything else, whatever the dictionary says.
    is_plainly_name: bool
    is_never_name: bool
    is_product: bool


def languages_of(words: Collection[str]) -> tuple[str, ...]:
    """Guess the languages: English, which is in any text, and the one whose function words these are."""
    foreign = [word for word in words if len(word) > 1 and not _is_english(word)]
    # A foreign address does not make a text foreign, and a dictionary takes up to some seconds to load.
    if 6 * len(foreign) <= len(words):
        return ("en",)
    votes = Counter(language for word in foreign for language in _function_words().get(word, ()))
    if len(foreign) > 2 and 2 * len(foreign) >= len(words):
        votes.update({each for word in words for each in _function_words().get(word, ())})
    if not votes:
        return ("en",)
    # Words that English shares, such as "die", decide between close languages.
    votes.update(
        language for word in words for language in _function_words().get(word, ()) if language in votes
    )
    language, count = max(sorted(votes.items()), key=lambda vote: (vote[0] != "en", vote[1]))
    return ("en", language) if language != "en" and (count > 2 or 3 * len(foreign) > len(words)) else ("en",)


@lru_cache(maxsize=50_000)
def _is_english(word: str) -> bool:
    return word in _NOT_NAMES or word in _PRODUCTS or word in _dictionary("en")


@lru_cache(maxsize=50_000)
def facts_of(word: str, languages: tuple[str, ...]) -> WordFacts:
    """Look up a word, which must be in lower case."""
    names = known_names()
    is_function_word = not _function_words().get(word, set()).isdisjoint(languages)
    is_product = word in _PRODUCTS and word not in names.every
    is_ordinary = (
        is_function_word or is_product or word in _NOT_NAMES or any(_has(each, word) for each in languages)
    )
    is_local = any(word in names.by_language.get(each, ()) for each in languages)
    is_listed = is_local if is_ordinary else word in names.every
    is_given_name = is_listed and names.given[word] >= (2 if is_ordinary else 1)
    is_word_too = is_function_word or word in _WORDS_TOO or word in _NOT_NAMES
    return WordFacts(
        is_ordinary=is_ordinary,
        is_function_word=is_function_word,
        is_listed=is_listed,
        is_given_name=is_given_name,
        may_be_given_name=names.given[word] >= (1 if is_function_word else 2) or is_given_name,
        is_plainly_name=is_given_name and names.given[word] >= 3 and not is_word_too,
        is_never_name=word in _NOT_NAMES,
        is_product=is_product,
    )


@cache
def known_names() -> KnownNames:
    """Load Faker's lists of names for some seventy countries."""
    from faker.providers import person

    given: Counter[str] = Counter()
    by_language = defaultdict[str, set[str]](set)
    for locale in pkgutil.iter_modules(person.__path__):
        provider = import_module(f"{person.__name__}.{locale.name}").Provider
        first = _listed(provider, "first_")
        given.update(first)
        # The list for English as a whole has every name of the last 150 years, such as Council and Early.
        language = "" if locale.name == "en" else locale.name.partition("_")[0]
        by_language[language] |= first | _listed(provider, "last_")
    return KnownNames(given, frozenset().union(*by_language.values()), by_language)


def _listed(provider: type, part: str) -> set[str]:
    lists = (getattr(provider, name) for name in dir(provider) if part in name)
    return {
        name.lower()
        for names in lists
        if isinstance(names, Collection)
        for name in names
        if isinstance(name, str)
    }


def _has(language: str, word: str) -> bool:
    dictionary = _dictionary(language)
    if language == "de":
        return word in dictionary or _is_german_noun(word, dictionary)
    # Arabic and Hebrew join "the", "and" and the like to the next word.
    forms = (word, word[1:], word[2:], word[:-1]) if language in ("ar", "he") else (word,)
    return any(not dictionary.get(form, "Absent").istitle() for form in forms)


def _is_german_noun(word: str, dictionary: Mapping[str, str]) -> bool:
    """Say whether it is a German noun or a compound, since no dictionary has all of those."""
    cuts = range(_SHORTEST_PART, min(len(word), 40) - _SHORTEST_PART + 1)
    return word.title() in dictionary or (
        len(word) >= 10
        and any(
            word[cut:].title() in dictionary
            and (word[:cut] in dictionary or word[:cut].title() in dictionary)
            for cut in cuts
        )
    )


@cache
def _dictionary(language: str) -> Mapping[str, str]:
    """Map each form of a word to its lemma. Empty for a language that has no dictionary."""
    from simplemma.strategies.dictionaries import LOW_MEMORY_DICTIONARY_FACTORY

    try:
        return LOW_MEMORY_DICTIONARY_FACTORY.get_dictionary(_DICTIONARY_OF.get(language, language))
    except ValueError:
        return {}


@cache
def _function_words() -> dict[str, set[str]]:
    """Map each function word to the languages that have it."""
    import stopwordsiso

    languages = defaultdict[str, set[str]](set)
    for language in stopwordsiso.langs():
        for word in stopwordsiso.stopwords(language):
            languages[word].add(language)
    return dict(languages)


@dataclass(frozen=True, slots=True)
class Word:
    start: int
    end: int
    text: str
    lower: str
    # What stands between the word before and this one.
    gap: str
    facts: WordFacts
    opens_sentence: bool
    is_code: bool

    @property
    def is_capitalised(self) -> bool:
        return self.text[0].isupper()

    @property
    def is_caseless(self) -> bool:
        return self.lower == self.text.upper()


@dataclass(frozen=True)
class SplitText:
    text: str
    words: list[Word]
    languages: tuple[str, ...]
    # Few of its words are in any dictionary that we have, so being in none says nothing.
    is_foreign: bool


def read(texts: list[str]) -> list[SplitText]:
    """Split texts into words. Texts that belong together are taken to be in one language."""
    found = [list(_WORD.finditer(text)) for text in texts]
    codes = [_CODE.sub(lambda match: "\0" * len(match[0]), text) for text in texts]
    # A name may be a function word of some language.
    prose = {
        match[0].lower()
        for some, code in zip(found, codes, strict=True)
        for match in some
        if code[match.start()] != "\0" and not match[0].istitle()
    }
    languages = languages_of(prose) if prose else ("en",)
    readings = []
    for text, matches, code in zip(texts, found, codes, strict=True):
        words: list[Word] = []
        end = 0
        for match in matches:
            start, lower = match.start(), match[0].lower()
            gap, end = text[end:start], match.end()
            # Of "didn't", "we've" and "3rd", the pieces are no words.
            is_piece = text.startswith("'t", end) or (
                match[0].islower() and gap[-1:] in "'0123456789" and words
            )
            facts = facts_of("i" if is_piece and gap[-2:] != " '" else lower, languages)
            opens = not words or bool(_OPENING.search(gap))
            words.append(Word(start, end, match[0], lower, gap, facts, opens, code[start] == "\0"))
        small = [word for word in words if not word.is_capitalised and not word.is_code]
        unknown = sum(not word.facts.is_ordinary for word in small)
        is_foreign = (unknown > 5 and 2 * unknown > len(small)) or not _dictionary(languages[-1])
        readings.append(SplitText(text, words, languages, is_foreign))
    return readings
