"""Model-labelled notes, each with the edit that came with it and the check that each of its points means.

A label is "-" for no check, or a kind and what it must hold: "never sorry|regret", "most 50 words", "no bullets",
"has links", or "pattern". After it, "@card" says that the point's situation has that word, and "~" that the check
is only for tasks like this one. Labels that are equally right are joined by " / ".
"""

# One case to a line reads as a table.
# ruff: noqa: E501

from typing import NamedTuple

from reviews.notes.points import Point, points_of
from reviews.notes.proposing import Proposal, checks_for


class Case(NamedTuple):
    note: str
    before: str
    after: str
    labels: tuple[str, ...]
    task: str


def outcomes_of(case: Case) -> tuple[list[str], str]:
    """Say how each labelled point fared, and what was proposed."""
    points = points_of(case.note)
    made = list(zip(points, checks_for(points, case.before, case.after, task=case.task), strict=True))
    got = "; ".join(f"{point} -> {each and (str(each.check), each.is_general)}" for point, each in made)
    outcomes = [] if len(points) == len(case.labels) else ["notes split otherwise"]
    unmet = []
    for label in case.labels:
        pair = next((pair for pair in made if any(_meets(each, *pair) for each in label.split(" / "))), None)
        if pair:
            made.remove(pair)
            outcomes.append("right" if pair[1] else "rightly none")
        else:
            unmet.append(label)
    wrong = sum(bool(proposal) for _, proposal in made)
    missed = sum(not label.startswith("-") for label in unmet)
    return [*outcomes, *["wrong"] * wrong, *["none"] * (missed - wrong)], got


def _meets(label: str, point: Point, proposal: Proposal | None) -> bool:
    if proposal is None or label == "-":
        return proposal is None and label == "-"
    label, _, when = label.partition(" @")
    if when.lower() not in point.when.lower() or (point.when and not when):
        return False
    if not when and proposal.is_general == label.endswith("~"):
        return False
    check = proposal.check
    kind, _, rest = label.removesuffix("~").partition(" ")
    if kind in ("most", "least"):
        return f"{getattr(check, kind)} {check.unit}" == rest
    if kind in ("no", "has"):
        return (check.form, check.present) == (rest, kind == "has")
    held = {" ".join(each.lower().split()) for each in check.phrases}
    return check.kind == kind and held >= set(filter(None, rest.lower().split("|")))


ASKED = "Hello, my card has not come and I was charged a fee. Can you help? Olga"
BODY = "Your card was posted on Monday and should be with you this week."
MORE = (
    " Please note that the post can be slow at this time of the year. We know that the wait is a nuisance, and"
    " our team is working hard on it. If it does not come, reply to this message and we will send another one."
)
ABSTRACT = "We propose SparseNet, a pruning method. On ImageNet it keeps accuracy with half of the weights."
GIST = "SparseNet prunes half of the weights and keeps its accuracy."


def reply(note: str, before: str, after: str, *labels: str, task: str = ASKED) -> Case:
    """Make a case of a support reply, in which @ stands for its body."""
    return Case(
        note, before.replace("@@", BODY + MORE).replace("@", BODY), after.replace("@", BODY), labels, task
    )


def summary(note: str, before: str, after: str, *labels: str) -> Case:
    return Case(note, before.replace("@", GIST), after.replace("@", GIST), labels, ABSTRACT)


def other(task: str, note: str, before: str, after: str, *labels: str) -> Case:
    return Case(note, before, after, labels, task)


TUNING = [
    reply("Don't apologise, keep it under 20 words and sign off as Sam", "Sorry! @@", "@\nSam", "never sorry|apologize", "most 20 words", "closes Sam"),
    reply("Don't say 'sorry', 'apologies' or 'regret'", "Sorry. @", "@", "never sorry|apologies|regret"),
    reply("We never apologise. It sounds like admitting fault.", "I apologize. @", "@", "never sorry|apologize"),
    reply("No apologies please", "Sorry for the wait. @@", "@", "never sorry"),
    reply("Stop saying sorry", "Sorry. @", "@", "never sorry"),
    reply("I took out the apology - we don't do those.", "We apologise. @", "@", "never apologise"),
    reply("You apologised again.", "We are sorry. @", "@", "never sorry"),
    reply("drop the kindly", "@ Kindly wait.", "@ Please wait.", "never kindly"),
    reply("Unfortunately is a word we avoid.", "Unfortunately it is late. @@", "@", "never unfortunately"),
    reply('Say "card", not "plastic".', "Your plastic is sent.", "Your card is sent.", "never plastic"),
    reply("Say fee, not charge", "The charge is gone.", "The fee is gone.", "never charge"),
    reply("Don't say \"kindly\". Say \"please\" instead.", "@ Kindly wait.", "@ Please wait.", "never kindly"),
    reply("We call them members, not customers.", "All customers get one.", "All members get one.", "never customers"),
    reply("Replace “utilise” with “use”.", "Utilise the app.", "Use the app.", "never utilise|utilising"),
    reply("Please don't use the word please so much, in fact never.", "Please wait. @", "@", "never please / -"),
    reply("Never use these words:\n- kindly\n- hereby\n- valued", "Kindly wait. @", "@", "never kindly|hereby|valued"),
    reply('"Rest assured" is such a cliché.', "Rest assured. @", "@", "never rest assured"),
    reply("Lose the 'I hope this helps' at the end", "@ I hope this helps!", "@", "never_closes I hope this helps / never I hope this helps"),
    reply('Sign off with "Kind regards, The Card Team".', "@", "@\n\nKind regards,\nThe Card Team", "closes Kind regards, The Card Team"),
    reply("Sign off with:\nKind regards,\nThe Card Team\n\nAlso no emoji.", "@ 🙂", "@\n\nKind regards,\nThe Card Team", "closes Kind regards, The Card Team", "no emoji"),
    reply("Our sign-off has changed. It's now Warm wishes, Team Nova.", "@\nBest,\nSam", "@\nWarm wishes,\nTeam Nova", "closes Warm wishes, Team Nova"),
    reply('From now on end with "Cheers, Nova" instead of "Best, Sam".', "@\nBest, Sam", "@\nCheers, Nova", "closes Cheers, Nova"),
    reply('We no longer sign "Best, Sam". Use "Cheers, Nova".', "@\nBest, Sam", "@\nCheers, Nova", "closes Cheers, Nova"),
    reply('The last line should be "Best wishes, Sam"', "@", "@\nBest wishes\nSam", "closes Best wishes Sam"),
    reply("You forgot the sign-off.", "@", "@\n\nBest wishes,\nNova Support", "closes Best wishes, Nova Support"),
    reply("Wrong sign-off, see my edit", "@\n\nBest,\nSam", "@\n\nCheers,\nNova", "closes Cheers, Nova"),
    reply('Close with "Kind regards".', "@", "@\nKind regards,\nSam", "always Kind regards"),
    reply("No sign-off needed, this is chat.", "@\n\nBest regards,\nSupport", "@", "never_closes Best regards, Support"),
    reply("When you sign off, use 'Yours, Nova'.", "@", "@\nYours, Nova", "closes Yours, Nova"),
    reply('Start with "Hi Olga,"', "Dear customer, @", "Hi Olga,\n@", "opens Hi"),
    reply('Open with "Hi <first name>," rather than "Dear".', "Dear Olga, @", "Hi Olga, @", "opens Hi"),
    reply("Greet the customer first.", "@", "Hello Olga,\n@", "opens Hello"),
    reply("Every reply starts with Thanks for getting in touch.", "@", "Thanks for getting in touch. @", "opens Thanks for getting in touch"),
    reply('"Hello there," goes first, always.', "@", "Hello there,\n@", "opens Hello there"),
    reply("Skip the greeting", "Hello Olga,\n@", "@", "never_opens Hello"),
    reply("Too long. Keep it under 30 words.", "@@", "@", "most 30 words"),
    reply("This is 58 words; our limit is 40.", "@@", "@", "most 40 words"),
    reply("Two sentences at most, please.", "@@", "@ Thanks for waiting.", "most 2 sentences"),
    reply("fifty words tops", "@@", "@", "most 50 words"),
    reply("Way too wordy, keep it under 40", "@@", "@", "most 40 words"),
    reply("Make it a single paragraph.", "@\n\nIt is free.", "@ It is free.", "most 1 paragraphs"),
    reply("It has to fit an SMS: 160 characters.", "@@", "@", "most 160 characters"),
    reply("Write at least 10 words.", "It is sent.", "@", "least 10 words"),
    reply("No exclamation marks or emoji.", "Great! @ 🙂", "@", "no exclamations", "no emoji"),
    reply("Don't use bullet points, write in prose.", "- It is sent.\n- It is free.", "@", "no bullets"),
    reply("Don't apologise or use exclamation marks.", "Sorry! @", "@", "never sorry", "no exclamations"),
    reply("Always give steps as a numbered list.", "Open it and tap.", "1. Open it.\n2. Tap.", "has numbered"),
    reply("Don't end on a question.", "@ Anything else?", "@", "pattern / no questions"),
    reply("Never leave placeholders in.", "@\n[Your Name]", "@", "pattern"),
    reply("No em dashes.", "It is sent — today.", "It is sent today.", "never —"),
    reply("Nearly there. Two things:\n1. No emoji\n2. Don't say \"ASAP\"\nThanks!", "@ ASAP 🙂", "@", "no emoji", "never ASAP"),
    reply("no emoji; max 20 words; sign as Nova", "@@ 🙂", "@\nNova", "no emoji", "most 20 words", "closes Nova"),
    reply("When a card is lost or stolen, tell them to freeze it in the app.", "@", "@ You can freeze it in the app.", "always freeze @lost"),
    reply('Mention "five working days" if they ask about refunds.', "@", "@ It takes five working days.", "always five working days @refunds"),
    reply("Lost-card messages should include our hotline 0800 123 456.", "@", "@ Call 0800 123 456.", "always 0800 123 456 @lost"),
    reply("For fraud reports:\n- mention the hotline\n- no emoji", "@ 🙂", "@ Call the hotline.", "always hotline @fraud", "no emoji @fraud"),
    reply("If someone asks about fees always link to nova.example/fees", "@", "@ See nova.example/fees.", "always nova.example/fees @fees"),
    reply("This is about a late card, so point them to the tracking page.", "@", "@ See the tracking page.", "always tracking page @late"),
    reply("The customer lost their card. In these cases we always mention the hotline.", "@", "@ Call the hotline.", "always hotline~ / always hotline @lost"),
    reply("Mention the help centre.", "@", "@ See the help centre.", "always centre~ / always help centre~"),
    reply("Always mention the help centre, if possible.", "@", "@ See the help centre.", "always help centre"),
    reply("For clarity, avoid the phrase in due course.", "It comes in due course.", "It comes soon.", "never in due course"),
    reply("The fee is 5 euros, not 3.", "The fee is 3 euros.", "The fee is 5 euros.", "-"),
    reply("Her name is Olga", "Hi Olya, @", "Hi Olga, @", "-"),
    reply('It\'s "Olga", not "Olya".', "Hi Olya, @", "Hi Olga, @", "-"),
    reply("It was posted on Tuesday, not Monday.", "@", "Your card was posted on Tuesday.", "-"),
    reply("Please make the reply shorter.", "@@", "@", "-"),
    reply("Be warmer.", "@@", "Good news, your card is on its way.", "-"),
    reply("Don't promise a refund.", "@ You will get a refund.", "@", "- / never promise"),
    reply("Remove the last sentence.", "@ It is free.", "@", "-"),
    reply("You didn't answer the question about the fee.", "@", "@ The fee is refunded.", "-"),
    reply("Don't blame the post.", "@@", "@", "-"),
    reply("Include the order number.", "@", "@ Your order number is 5521.", "-"),
    reply("First check who they are, then look up the order, and finally give the date.", "@@", "@", "-"),
    reply("The link is wrong.", "@ See https://a.example/x", "@", "-"),
    reply("Keep sentences under 15 words.", "@@", "@", "- / pattern"),
    reply("Use the customer's name.", "@", "Olga, @", "-"),
    reply("Don't say this:\n> our team is working hard", "@@", "@", "never our team is working hard"),
    reply("Bitte nie „leider“ schreiben. Höchstens 10 Wörter.", "Die Karte ist leider noch nicht da, sie kommt aber ganz sicher bald.", "Die Karte kommt bald.", "never leider", "most 10 words"),
    reply("Evita la palabra lamentablemente", "Su tarjeta lamentablemente no ha llegado.", "Su tarjeta no ha llegado.", "never lamentablemente"),
    reply("Termine toujours par « Bien à vous ».", "La carte arrive.", "La carte arrive.\nBien à vous", "always Bien à vous / closes Bien à vous"),
    reply("「申し訳」は使わないでください。絵文字も禁止です。", "申し訳ありません。発送しました🙂", "発送しました。", "never 申し訳", "no emoji"),
    reply("Die Gebühr beträgt 5 Euro, nicht 3 Euro.", "Die Gebühr beträgt 3 Euro.", "Die Gebühr beträgt 5 Euro.", "-"),
    summary("No first person.", "We show that @", "@", "never we|our|I"),
    summary("Write in the third person, you aren't the author.", "Our method works. @", "@", "never we|our"),
    summary("Don't start with \"This paper\".", "This paper shows that @", "@", "never_opens This paper"),
    summary("Never open with This paper or The authors", "This paper shows that @", "@", "never_opens This paper|The authors"),
    summary('Prefix every summary with "TL;DR:"', "@", "TL;DR: @", "opens TL;DR:"),
    summary("One sentence only. Cut hype words like novel.", "It is novel. @", "@", "most 1 sentences", "never novel"),
    summary('For papers on GANs, add the tag "[generative]" at the end.', "@", "@ [generative]", "closes [generative] @GANs"),
    summary("Always name the dataset.", "@", "@ The dataset is ImageNet.", "-"),
    summary("Start with the main result.", "Pruning is old. @", "@", "-"),
    summary("Leave out numbers.", "@ It gets 76%.", "@", "pattern"),
    summary("Between 8 and 12 words.", "@ It is also quick to train.", "@", "most 12 words"),
    summary("Mention ImageNet.", "@", "@ Tested on ImageNet.", "- / always ImageNet~"),
    summary("Avoid 'state-of-the-art' and 'SOTA'; they mean nothing.", "@ It is state-of-the-art.", "@", "never state-of-the-art|SOTA"),
    other("Describe the fix", "Begin commit titles with `fix:` and don't use headings.", "# Fix\nMend it", "fix: mend it", "opens fix:", "no headings"),
    other("Write a post", "no hashtags, no bold", "**New** shoes #sale", "New shoes", "pattern", "no bold"),
    other("Draft the notice", "No contractions in legal text.", "We don't agree.", "We do not agree.", "pattern"),
    other("Announce github support", 'Write "GitHub", not "Github".', "Now on Github.", "Now on GitHub.", "pattern"),
    other("Describe the fund", 'Every piece must carry "Capital at risk".', "It grows.", "It grows. Capital at risk.", "always Capital at risk"),
    other("Minutes of Monday", "The meeting was in room 4. Use bullets for the actions.", "Room 2. Al calls. Bo writes.", "Room 4.\n- Al calls.\n- Bo writes.", "-", "has bullets~"),
    reply("Please don't tell customers we're sorry - it reads as an admission.", "Sorry. @", "@", "never sorry"),
    reply("There's no need to say sorry to customers. Just get to the answer.", "I'm sorry. @", "@", "never sorry", "-"),
    reply("You said 'unfortunately' again. We never say 'unfortunately'.", "Unfortunately, @", "@", "never unfortunately"),
    reply("We don't use the word 'issue' here; say 'problem'.", "Your issue is fixed.", "Your problem is fixed.", "never issue"),
    reply("The word kindly has to go.", "Kindly wait. @@", "@", "never kindly"),
    reply("I'd rather we didn't use “assist”, “help” is friendlier", "We assist you.", "We help you.", "never assist"),
    reply("Can you avoid exclamation points? They feel unprofessional.", "Done! @", "@", "no exclamations"),
    reply("Calm down on the punctuation: no '!' anywhere", "Done! @", "@", "never ! / no exclamations"),
    reply("Exclamation marks are out.", "Done! @", "@", "no exclamations"),
    reply("Swap the exclamation marks for full stops", "Done! @", "Done. @", "no exclamations"),
    reply("Don't forget to sign off with \"Best, Nova\".", "@", "@\nBest, Nova", "closes Best, Nova"),
    reply('It\'s "Cheers, Nova" now, not "Best, Sam".', "@\nBest, Sam", "@\nCheers, Nova", "closes Cheers, Nova"),
    reply("We've rebranded! Replies are now signed The Nova Crew.", "@\nThe Card Team", "@\nThe Nova Crew", "closes The Nova Crew"),
    reply("New sign-off from today: Thanks, Nova Care. The old one is retired.", "@\nBest, Sam", "@\nThanks, Nova Care", "closes Thanks, Nova Care"),
    reply("Finish every message with — Nova Support", "@", "@\n— Nova Support", "closes Nova Support"),
    reply('Needs "Regards, Nova" as its final line.', "@", "@\nRegards, Nova", "closes Regards, Nova"),
    reply('Put "Thanks for writing in." before anything else.', "@", "Thanks for writing in. @", "opens Thanks for writing in"),
    reply("Our replies open with Hello, never with Dear.", "Dear Olga, @", "Hello Olga, @", "opens Hello"),
    reply('Say "Hi", not "Dear".', "Dear Olga, @", "Hi Olga, @", "opens Hi"),
    reply("Nobody reads this much. Aim for 25 words or fewer.", "@@", "@", "most 25 words"),
    reply("Replies shouldn't run past three sentences.", "@@", "@", "most 3 sentences"),
    reply("Cut it to 2 sentences, drop the 'please note', and end with Thanks, Nova", "@@", "@\nThanks, Nova", "most 2 sentences", "never please note", "closes Thanks, Nova"),
    reply("Don't go over 45 words. Also, we don't say \"nuisance\". Oh and no bullets.", "@@\n- a\n- b", "@", "most 45 words", "never nuisance", "no bullets"),
    reply("A 30-word cap applies to all replies", "@@", "@", "most 30 words"),
    reply("No emoji. Lost card? Tell them to freeze it.", "@ 🙂", "@ Freeze it now.", "no emoji", "always freeze @lost"),
    reply("Whenever somebody's card has gone missing, the reply must say that they can freeze it.", "@", "@ You can freeze it.", "always freeze @missing"),
    reply("Anything about refunds needs the line 'Refunds take 5 days.'", "@", "@ Refunds take 5 days.", "always Refunds take 5 days @refunds"),
    reply("Customers who have lost a card should be told about the freeze button.", "@", "@ Tap the freeze button.", "always freeze button @lost"),
    reply("On exchange rate questions, point them to nova.example/rates.", "@", "@ See nova.example/rates", "always nova.example/rates @exchange"),
    reply("Always tell them to freeze the card.", "@", "@ Freeze it.", "always freeze~"),
    reply('Late cards: end with "Track it in the app".', "@", "@ Track it in the app.", "closes Track it in the app~ / closes Track it in the app @late"),
    reply('Add "Never share your PIN" to replies about PINs.', "@", "@ Never share your PIN.", "always Never share your PIN @PINs"),
    reply('Where a transfer is involved, mention "2 working days".', "@", "@ It takes 2 working days.", "always 2 working days @transfer"),
    reply("For stolen cards we always give the emergency line, 0800 555 0199. Keep it under 25 words.", "@@", "@ Call 0800 555 0199.", "always 0800 555 0199 @stolen", "most 25 words"),
    reply("If it's about a top-up, remind them to check the app (top-ups only).", "@", "@ Check the app.", "always app @top-up / always check @top-up"),
    reply("Even if they are angry, never apologise.", "Sorry. @", "@", "never sorry"),
    reply("In every reply, include help.nova.example", "@", "@ help.nova.example", "always help.nova.example"),
    reply("Don't speak as \"I\", we're a team: use \"we\".", "I sent it.", "We sent it.", "never I"),
    reply("Don't ask for their PIN or password.", "@ Send your PIN.", "@", "- / never PIN"),
    reply("Her name is Olga. No emoji.", "Hi Olya 🙂", "Hi Olga", "-", "no emoji"),
    reply("Change 3 days to 5 days.", "It takes 3 days.", "It takes 5 days.", "-"),
    reply('She asked about a "fee", not a "refund".', "Your refund is here.", "Your fee is gone.", "-"),
    reply("Remove the bit about Monday.", "@", "Your card should be with you this week.", "-"),
    reply("Say it arrives on Friday.", "@", "It arrives on Friday.", "- / always arrives~"),
    summary("Don't write 'we' or 'our' - it's not our paper.", "We show @", "@", "never we|our"),
    summary("These go in a digest, so one sentence, max 25 words.", "@ " + MORE, "@", "most 1 sentences", "most 25 words"),
    summary("Stop referring to \"the paper\" or \"the authors\"; just state the finding.", "The authors show @", "@", "never the paper|the authors", "-"),
    summary("We'd like each summary to lead with 'In short:'", "@", "In short: @", "opens In short:"),
    summary("If the abstract is about reinforcement learning, start with [RL].", "@", "[RL] @", "opens [RL] @reinforcement"),
    summary("Vision papers get the prefix \"[CV]\".", "@", "[CV] @", "opens [CV] @vision"),
    summary('Tag it "#rl" when the paper is on reinforcement learning', "@", "@ #rl", "always #rl @reinforcement"),
    summary("The word 'propose' is overused, find another.", "It proposes that @", "@", "never propose|proposes"),
    summary("no parentheses, and skip the acronyms", "@ (SN)", "@", "never (", "- / pattern"),
    summary("Every paper claims to be novel. Leave that word out.", "A novel idea: @", "@", "never novel"),
    reply("We're not at fault here, so lose the apology.", "We apologize for this. @", "@", "never apologize|sorry"),
    reply("Legal has asked that nobody write \"guarantee\" to a customer.", "I guarantee it. @", "@", "never guarantee"),
    reply("'Don't hesitate to' makes me wince every time", "@ Don't hesitate to call.", "@", "never Don't hesitate to"),
    reply("pls no more 'kindly' and keep it to 3 sentences", "Kindly wait. @@", "@", "never kindly", "most 3 sentences"),
    reply("It's an account, never a profile.", "Open your profile.", "Open your account.", "never profile"),
    reply("Words I never want to see: delve, leverage, synergy.", "We leverage the post. @", "@", "never delve|leverage|synergy"),
    reply("Good answer, but the smiley has no place in a bank's reply.", "@ 🙂", "@", "no emoji"),
    reply("Our chat widget can't render bold or headings.", "# Card\n**Sent** today.", "Sent today.", "no bold", "no headings"),
    reply("Steps are easier to follow when they're numbered.", "Open it and tap.", "1. Open it.\n2. Tap.", "has numbered / has numbered~"),
    reply("Customers read these on a phone, so 35 words is the ceiling.", "@@", "@", "most 35 words"),
    reply("Half as long would do. Never more than forty words.", "@@", "@", "most 40 words"),
    reply("Can we get these down to a couple of sentences?", "@@", "@", "most 2 sentences"),
    reply("All our mails go out over the name \"Team Lumen\".", "@", "@\nTeam Lumen", "always Team Lumen / closes Team Lumen"),
    reply("Wrap up with 'Take care, Lumen'. Every time.", "@", "@\nTake care, Lumen", "closes Take care, Lumen"),
    reply("Marketing changed the closing line to \"Happy banking!\"", "@\nTake care, Lumen", "@\nHappy banking!", "closes Happy banking!"),
    reply("Sam has left. Sign as Priya from today.", "@\nSam", "@\nPriya", "closes Priya"),
    reply("I added our signature, which should be on everything.", "@", "@\n\nAll the best,\nLumen Help", "closes All the best, Lumen Help"),
    reply("Kick off with \"Good day\" and their name.", "@", "Good day Olga,\n@", "opens Good day"),
    reply("Never lead with 'Thank you for'. Get to the point.", "Thank you for writing. @", "@", "never_opens Thank you for", "-"),
    reply("A few nits:\n* too many words (30 max)\n* \"nuisance\" is not our voice\n* missing \"Yours, Lumen\" at the bottom", "@@", "@\nYours, Lumen", "most 30 words", "never nuisance", "closes Yours, Lumen"),
    reply("1) don't say sorry 2) no exclamation marks 3) start with Hello", "Sorry! @", "Hello, @", "never sorry", "no exclamations", "opens Hello"),
    reply("Whenever a payment is declined, suggest checking the balance.", "@", "@ Try checking the balance.", "always balance @declined / always checking @declined"),
    reply("Tell people about the 60 day limit if they want to dispute a charge.", "@", "@ There is a 60 day limit.", "always 60 day limit @dispute"),
    reply("ATM problems always need the sentence \"Keep your receipt.\"", "@", "@ Keep your receipt.", "always Keep your receipt @ATM"),
    reply("In replies about closing an account, don't use the word \"sad\".", "We are sad. @", "@", "never sad @closing"),
    reply("Should a customer mention fraud, give them lumen.example/safe.", "@", "@ See lumen.example/safe.", "always lumen.example/safe @fraud"),
    reply("For identity checks, say \"passport or driving licence\". No emoji anywhere.", "@ 🙂", "@ Send a passport or driving licence.", "always passport or driving licence @identity", "no emoji"),
    reply("Delivery questions -> link to lumen.example/track", "@", "@ See lumen.example/track", "always lumen.example/track @delivery"),
    reply("It would have helped to mention the courier.", "@", "@ The courier will ring.", "always courier~ / -"),
    reply("We posted it on the 4th, you wrote the 14th.", "Posted on the 14th.", "Posted on the 4th.", "-"),
    reply("This customer is on Premium, not Basic.", "Your Basic plan has it.", "Your Premium plan has it.", "-"),
    reply("That isn't what she asked.", "@@", "The fee is refunded.", "-"),
    reply("Sounds like a robot wrote it. Loosen up a bit.", "@@", "Your card's on its way.", "-"),
    reply("Don't make things up about the post being slow.", "@@", "@", "-"),
    reply("Take out the second and third sentences.", "@@", "@", "-"),
    reply("Put the answer first and the explanation after.", "It is slow. @", "@ It is slow.", "-"),
    reply("Typo: \"recieve\".", "You recieve it.", "You receive it.", "- / never recieve"),
    reply("Keine Ausrufezeichen, bitte.\nImmer mit „Viele Grüße“ enden.", "Die Karte kommt!", "Die Karte kommt.\nViele Grüße", "no exclamations", "always Viele Grüße / closes Viele Grüße"),
    reply("Máximo 8 palabras.", "Su tarjeta salió el lunes y llegará esta misma semana.", "Su tarjeta llegará esta semana.", "most 8 words"),
    reply("Gebruik nooit het woord helaas.", "Uw kaart is helaas nog niet verzonden.", "Uw kaart is nog niet verzonden.", "never helaas"),
    summary("You're summarising someone else's work, so \"we\" and \"our\" are wrong.", "We show @", "@", "never we|our"),
    summary("Readers skim these: a single sentence, twenty words at the outside.", "@ " + MORE, "@", "most 1 sentences", "most 20 words"),
    summary("Each entry begins \"Key idea:\"", "@", "Key idea: @", "opens Key idea:"),
    summary("\"In this paper\" wastes three words.", "In this paper, @", "@", "never In this paper / never_opens In this paper"),
    summary("Tone down the hype.", "A groundbreaking idea: @", "@", "never groundbreaking / -"),
    summary("Abstracts that deal with graphs should be marked \"(graphs)\" at the end.", "@", "@ (graphs)", "closes (graphs) @graphs"),
    summary("No semicolons; split the sentence or cut it.", "It prunes; it works.", "It prunes.", "never ;"),
    summary("It's half of the weights, not a third.", "It prunes a third of the weights.", "It prunes half of the weights.", "-"),
    summary("Say what the method is called.", "A method prunes weights.", "@", "-"),
    summary("Don't quote percentages, and don't call anything \"significant\".", "@ A significant 3%.", "@", "pattern", "never significant"),
    other("Write release notes", "Changes go in bullet points. Leave out ticket links.", "Fixed login, see https://t.example/1", "- Fixed login\n- Faster start", "has bullets", "no links"),
    other("Write a job advert", "We say \"colleagues\", never \"staff\" or \"resources\".", "Join our staff.", "Join our colleagues.", "never staff|resources"),
    other("Write a product title", "Titles get cut off after 30 characters.", "A very fine red woollen winter hat for all", "Red woollen hat", "most 30 characters"),
    other("Answer the patient", "Every answer has to finish with: This is not medical advice.", "Rest well.", "Rest well. This is not medical advice.", "closes This is not medical advice"),
    other("Write the query", "Always put SQL in a code block.", "SELECT 1", "```\nSELECT 1\n```", "has code"),
    other("Write a tweet", "stop shouting, no all caps. and end with #lumen", "GREAT news today", "Great news today #lumen", "pattern", "closes #lumen"),
    reply("An apology makes it sound like our mistake. Leave it out.", "Apologies for that. @", "@", "never apologies|sorry"),
    reply("I deleted \"at your earliest convenience\" - nobody talks like that.", "@ Call at your earliest convenience.", "@", "never at your earliest convenience"),
    reply("Try not to say obviously, it can come over as rude.", "Obviously it is late. @", "@", "never obviously"),
    reply("'User' is engineering speak. They are 'clients'.", "Each user gets one.", "Each client gets one.", "never user"),
    reply("Both \"simply\" and \"just\" are on our blacklist", "Simply wait. @", "@", "never simply|just"),
    reply("We're a bank, not a birthday card: go without the exclamation marks.", "Hooray! @", "@", "no exclamations"),
    reply("Plain sentences rather than a bulleted list, thanks.", "- It is sent.\n- It is free.", "@", "no bullets"),
    reply("Anything above 45 words gets skipped by readers.", "@@", "@", "most 45 words"),
    reply("Shorter. 3 sentences. No sorry.", "Sorry. @@", "@", "most 3 sentences", "never sorry"),
    reply("I'd like replies no longer than 250 characters, and they should close with \"Ciao, Orbit\".", "@@", "@\nCiao, Orbit", "most 250 characters", "closes Ciao, Orbit"),
    reply("Where's the \"Thanks, Orbit Support\"? It belongs at the end of each one.", "@", "@\nThanks, Orbit Support", "closes Thanks, Orbit Support"),
    reply("Heads up, the signature is different as of this week: \"Stay well, Orbit\". Please stop using the previous one.", "@\nCiao, Orbit", "@\nStay well, Orbit", "closes Stay well, Orbit"),
    reply("sign it off with regards, orbit team", "@", "@\nRegards,\nOrbit Team", "closes Regards, Orbit Team"),
    reply("The first word should always be Hello.", "Hey! @", "Hello. @", "opens Hello"),
    reply("Say hello before diving in: \"Hi {name},\"", "@", "Hi Olga,\n@", "opens Hi"),
    reply("Much better! Only thing: we don't do emoji.", "@ 🙂", "@", "no emoji"),
    reply("- Open with \"Hello!\"\n- Avoid \"note that\"\n- If the card is late, offer a replacement", "@@", "Hello! @ We can send a replacement.", "opens Hello!", "never note that", "always replacement @late"),
    reply("When someone can't log in, the reply has to mention \"reset link\".", "@", "@ Use the reset link.", "always reset link @log"),
    reply("Chargeback cases: quote the form number CB-7.", "@", "@ Fill in CB-7.", "always CB-7 @chargeback"),
    reply("Remind them never to share their passcode whenever the message is about scams.", "@", "@ Never share your passcode.", "always passcode @scams"),
    reply("For a missing card I always add \"You can order a new one for free.\"", "@", "@ You can order a new one for free.", "always You can order a new one for free @missing"),
    reply("She's worried about the fee; say it will be \"refunded in full\".", "@", "@ It is refunded in full.", "always refunded in full~ / -"),
    reply("Delivery is next week rather than this week.", "@", "Your card was posted on Monday and should be with you next week.", "-"),
    reply("You've mixed her up with another customer, she has no Gold card.", "Your Gold card is sent.", "Your card is sent.", "-"),
    reply("Less waffle, more help.", "@@", "@", "-"),
    reply("Don't ask them to reply, we should chase it ourselves.", "@@", "@ We will chase it.", "- / never reply"),
    reply("Show some empathy first.", "@", "That must be annoying. @", "-"),
    reply("Il manque la signature. Pas d'émojis.", "La carte arrive 🙂", "La carte arrive.\n\nCordialement,\nOrbit", "closes Cordialement, Orbit / -", "no emoji"),
    reply("Non scrivere mai \"purtroppo\".", "Purtroppo la carta è in ritardo.", "La carta è in ritardo.", "never purtroppo"),
    summary("Keep the authors out of it: no \"they\", no \"the authors\".", "The authors find that @", "@", "never they|the authors"),
    summary("First person again. These must be in the third person.", "We find that @", "@", "never we|our"),
    summary("Our newsletter has room for 15 words per paper.", "@ " + MORE, "@", "most 15 words"),
    summary("Stick \"Takeaway:\" on the front.", "@", "Takeaway: @", "opens Takeaway:"),
    summary("Where the work is theoretical, finish on \"[theory]\"", "@", "@ [theory]", "closes [theory] @theoretical"),
    summary("Don't say outperforms unless you give the baseline.", "@ It outperforms all.", "@", "- / never outperforms"),
    summary("Explain why it matters.", "@", "@ That matters for phones.", "-"),
    other("Write the changelog entry", "No trailing links, and never the word \"various\".", "Various fixes https://t.example", "Login fixed", "no links", "never various"),
    other("Describe the flat", "Estate-agent words such as cosy, charming and bijou are forbidden.", "A cosy flat.", "A small flat.", "never cosy|charming|bijou"),
    other("Compare the plans", "Comparisons should always be a table.", "A is 1, B is 2.", "A | B\n--|--\n1 | 2", "has tables"),
    other("Invite the team", "The party starts at 7, not 8.", "Come at 8.", "Come at 7.", "-"),
]  # fmt: skip

# Written after the tuning. The rules are not to be fitted to these.
HELD_OUT = [
    reply("Once more: apologising is against our policy.", "I apologise. @", "@", "never apologise|sorry"),
    reply("Nobody here says \"per our records\", please take it out in future.", "Per our records, @", "@", "never per our records"),
    reply("Could you stop writing certainly at the start", "Certainly! @", "@", "never certainly / never_opens certainly"),
    reply("Prefer 'money' to 'funds'.", "Your funds are safe.", "Your money is safe.", "never funds"),
    reply("It reads as shouty with all those exclamation marks.", "Sent! Done! @", "@", "no exclamations"),
    reply("Links get stripped by our mail filter so leave them out", "@ https://a.example", "@", "no links"),
    reply("Trimmed this. The rule is 50 words, greeting included.", "@@", "@", "most 50 words"),
    reply("Say it in no more than 2 sentences and skip the \"please note\".", "@@", "@", "most 2 sentences", "never please note"),
    reply("Replies are signed \"Ada, Customer Care\" - this one wasn't.", "@", "@\nAda, Customer Care", "closes Ada, Customer Care"),
    reply("We switched from \"Regards\" to \"Speak soon\" for the ending.", "@\nRegards", "@\nSpeak soon", "closes Speak soon"),
    reply("Begin by thanking them: \"Thanks for your message.\"", "@", "Thanks for your message. @", "opens Thanks for your message"),
    reply("House style reminder. Greeting is \"Hey there\". Closing is \"Bye for now\". No bold.", "**Sent.** @", "Hey there, @\nBye for now", "opens Hey there", "closes Bye for now", "no bold"),
    reply("If a transfer is pending, let them know about the cut-off time of \"4pm\".", "@", "@ The cut-off is 4pm.", "always 4pm @pending"),
    reply("Questions on card limits should point to the Limits tab.", "@", "@ See the Limits tab.", "always Limits tab @limits"),
    reply("When money is missing from an account, always escalate: write \"I have passed this to our fraud team\".", "@", "@ I have passed this to our fraud team.", "always I have passed this to our fraud team @missing"),
    reply("With angry customers, no emoji.", "@ 🙂", "@", "no emoji @angry"),
    reply("Any card that's been swallowed by a machine: advise them to block it.", "@", "@ Block it now.", "always block @swallowed"),
    reply("The fee she paid was 2.50, you put 25.", "We refund 25.", "We refund 2.50.", "-"),
    reply("He's called Tom, not Tim.", "Hi Tim, @", "Hi Tom, @", "-", task="My card is late. Tom"),
    reply("This doesn't solve anything.", "@@", "We have sent a new card.", "-"),
    reply("Stop repeating their question back to them.", "You asked about your card. @", "@", "-"),
    reply("Bitte höchstens zwei Sätze.", "Sie kommt. Sie ist unterwegs. Danke sehr. Bis bald.", "Sie kommt bald.", "most 2 sentences"),
    summary("Avoid the words \"approach\" and \"framework\", and stay below 20 words.", "An approach: @ " + MORE, "@", "never approach|framework", "most 20 words"),
    summary("It shouldn't sound like we wrote the paper, so no we/our.", "Our idea: @", "@", "never we|our"),
    summary("Every one of these needs \"Gist:\" in front.", "@", "Gist: @", "opens Gist:"),
    summary("For work on speech, append \"#audio\".", "@", "@ #audio", "always #audio @speech / closes #audio @speech"),
    summary("Too technical for our readers.", "@", "A network gets smaller and works as well.", "-"),
    other("Write the status update", "No headings in Slack posts; 2 paragraphs at most.", "# Up\n\nIt works.\n\nIt is fast.\n\nIt is cheap.", "It works. It is fast.", "no headings", "most 2 paragraphs"),
    other("Write the recipe", "Number the steps, and use grams rather than cups.", "Add 2 cups and stir.", "1. Add 200 grams.\n2. Stir.", "has numbered / has numbered~", "never cups"),
    other("Review the change", "Never write LGTM on its own.", "LGTM", "The test covers it.", "never LGTM / -"),
]  # fmt: skip
