"""Model-written and model-labelled things that people say to the supervisor, apart from the product's own.

In each list, the lines before the empty one are for tuning. The rest are only for reporting.
"""

MISSIONS = {
    "Support": "Answer customers' e-mails about orders, deliveries, refunds and their accounts.",
    "Writing": "Write blog posts, newsletters and product descriptions.",
    "Research": "Research markets and competitors, and summarise what is found.",
    "Finance": "Check invoices and expenses, analyse spending, and prepare budgets and forecasts.",
    "Bug Triage": "Read bug reports, label them, and say which component and team they belong to.",
}

TALK = """
anything stuck right now?
Is there anything that has got stuck?
Which of the workers is struggling?
who needs my attention today
What's our total spend for this month?
how much money have we burned on models since Monday
How much has Research cost us so far?
What's Support's spend this week?
Which worker is the most expensive?
which workspace uses the most tokens
Why did the refund request end up with Writing?
why was my last request sent to Finance
What did Support pick up from my reviews lately?
Has Writing learned anything new?
List Support's lessons.
show me what Bug Triage has in its memory
How's Finance been performing?
Is Research any good?
What share of Writing's outputs get approved?
How often does Support need a revision?
What's in the review queue?
How many outputs are waiting for approval?
Did anything fail overnight?
Were there any failed tasks today?
Give me a summary of what the team did yesterday.
What did the workers get done this week?
Who's busy at the moment?
Is anyone sitting idle?
Why isn't Support doing anything?
Why is Bug Triage paused?
Are we close to the budget limit?
How much budget does Research have left?
What workers are there?
Who is on my team?
What's Research up to?
what is Writing busy with
How many tasks did Support finish last week?
How many requests came in today?
Is the router sending things to the right workers?
Should any workers be merged?
What happened to my newsletter request?
Where is my request about the Q3 forecast?
Which model does Support run on?
What is Finance responsible for?
Is Writing improving over time?
Compare Support and Writing this month.
Tell Support to always sign off with the team's name.
tell Writing not to use exclamation marks
Support should stop offering discounts.
Finance must always show amounts in euros.
Please teach Research to cite its sources.
Let Writing know that we use British spelling from now on.
I want Support to be less formal in future.
Make sure Bug Triage never closes a report by itself.
Create a worker that handles job applications.
I need a new worker for social media.
Set up an agent to deal with supplier contracts.
Can you add a translator to the team?
Pause Research for now.
Put Finance on hold.
Unpause Support.
Stop all the workers.
Cap Research at $20 a month.
Increase Support's budget to 50 dollars.
Remove Writing's lesson about headlines.
Have Support forget the rule about refunds.
Merge Research into Writing.
Get rid of Bug Triage.
Update Finance's mission to include payroll.
Support should also handle warranty claims from now on.

Has any work ground to a halt?
what's holding things up
Which of them is doing badly?
Do any workers need looking at?
What have the models cost us this year?
spend by worker, last 30 days
How much did Bug Triage cost yesterday?
What was our most expensive request?
Why was the pricing question given to Research?
How come Finance got the contract task?
What new lessons did Writing get this month?
What does Support remember about refunds?
How often is Research rejected?
Is Bug Triage worse than it was?
What do I have to review?
Are there tasks waiting on an answer from me?
What went wrong today?
How did the team do last week?
What is running at the moment?
Why has Finance stopped?
Has any worker hit its budget?
List all workspaces.
How many things does Support have queued?
Which worker would handle a legal question?
What is scheduled to run tomorrow?
Do you have any suggestions for improving the team?
Tell Research to keep reports under a page.
Remind Support that refunds need a manager's approval.
Writing shouldn't use emoji.
From now on Finance rounds to whole euros.
Add a worker for press enquiries.
We could use a workspace for onboarding e-mails.
pause bug triage
Turn Writing back on.
Limit Finance to $5 a month.
Drop the lesson about greetings from Support.
Change what Research does so that it covers patents too.
Split Support in two.
What did we spend?
Who gets sent back most often?
"""

# After a turn of work.
TALK_AFTER_WORK = """
how much did that cost
What did all that cost us?
How much was that in tokens?
Was that expensive?
what was the total cost of this thread?
How much did we pay for this answer?
Who worked on this?
which worker wrote it
Why did it take so long?
how long did this take
Why did Writing get this one?
Why did you pick that worker?
Run this every Friday at 9.
do the same each month
Can we have this weekly?
Repeat that every morning.

and what did this cost in total?
How many dollars did that use up?
What have we spent on this so far?
Who answered this?
Why did it go to Research?
How long did the worker need?
Do that every weekday at 8am.
Schedule this for the first of each month.
Make this happen every Tuesday.
Which model was used?
"""

WORK_AFTER_WORK = """
now in French
same for March
And last week?
What about the second quarter?
How much does that cost?
How much would the premium plan cost them?
Make it friendlier.
Shorter, please.
Why do you recommend that one?
Who wrote the original study?
Add a line about what it costs.
Say that we deliver every Monday.
How long does shipping take?
Which of these is cheapest?
Have Research check the figures.
Turn this into a weekly plan.

and in German too
What about April?
What would that cost per seat?
Who is their biggest customer?
Why is that number so high?
Use a warmer tone.
Can you add sources?
How long would the migration take?
Do it again without the jokes.
Give Writing the figures for a post.
"""

# Work that mentions workers, teams or spending.
WORK = """
Why was I charged twice, what did I spend last month?
Which of your workers is coming on Friday?
Your agent promised me a refund, where is it?
One of the workers left a ladder in my garden.
What did we spend on travel in Q3?
How much did we spend with Acme last year?
Which supplier needs attention?
Which invoices are overdue?
My order is stuck in customs.
The deploy is stuck at 90%, what is wrong?
Why did this parcel go to Leeds?
Why did the payment go to the wrong account?
Write a post on what we learned this week.
Summarise what the sales team learned from the pilot.
Research how much our competitors spend on ads.
Research the market for remote worker tools.
Ask Writing for a newsletter about the launch.
Have Finance check this month's expenses.
Tell the customer never to share their password.
Tell Support that order 1042 arrived broken and needs a reply.
Make a checklist for new warehouse workers.
Create a budget for the team offsite.
The Celery worker keeps crashing, which team owns it?
Add a worker pool to the image service.
How do I contact support?
Is support open on Sundays?
Can I pause my subscription?
Pause the newsletter campaign and draft a notice.
What is our marketing budget for next year?
How is the housing market doing?
What are the rights of agency workers in Spain?
How many workers does Acme employ?
Plan a social post for every Monday in March.
What tasks should a new office manager take on?
Which requests for refunds are valid under EU law?
How many tokens does a typical novel have?

Your driver never turned up, who do I complain to?
How much have I paid you this year?
The workers you sent damaged the door.
Why was my refund sent to an old card?
How much did the Berlin office spend on rent?
What did we spend on software licences last year?
Which customers need attention this week?
Which accounts are blocked for fraud?
The import job is stuck, here is the log.
Why did the test suite fail last night?
What have competitors learned about pricing?
Research what agents charge in London.
Get Support to reply to Mrs Patel about her parcel.
Ask Finance whether invoice 88 was paid.
Tell the supplier we will not renew.
Make a rota for the shop workers.
Hire a photographer for the launch.
Our service worker caches stale pages, why?
How is the sales team performing against target?
Is the Q4 budget realistic?
Set a budget for the spring campaign.
Send a reminder to late payers.
What support do you offer for enterprise plans?
How do I create a workspace in Slack?
Which tasks can be automated in accounts payable?
How many support tickets mention shipping?
What is the approval process for expenses?
Merge these two customer lists.
Stop the ad campaign.
What is waiting for us in the new tax year?
"""


def part(lines: str, *, for_tuning: bool) -> list[str]:
    return lines.strip().split("\n\n")[0 if for_tuning else 1].splitlines()
