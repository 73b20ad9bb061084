"""Model-written phrases with which a text is compared. "The worker" stands for any worker's name."""

TALK = """
Which worker needs attention?
Which of our agents performs worst?
Who on the team gets the most revisions?
How is the team doing this week?
Give me a status report on the workers.
What is everyone working on?
Who is idle, and who is overloaded?
What is stuck?
Is any work blocked or failing?
What is waiting for my review?
What needs me right now?
How many tasks were finished today?
Which tasks failed yesterday, and why?
Show me the open requests.
What did we spend this month?
What is our total spend on the team?
What did the team get done yesterday?
Is the router choosing well?
How much are the workers costing us?
How many tokens have we used?
Which model costs us the most?
How much of the team's budget is left?
What did the worker cost last week?
How is the worker doing?
What is the worker's approval rate?
Is the worker getting better?
What is the worker working on?
How long is the worker's queue?
Why is the worker so slow?
Why does the worker keep getting rejected?
Why did this go to the worker?
Why was that request routed to the wrong worker?
How accurate is the routing?
What has the worker learned this week?
Which lessons does the worker have?
Which workers do we have?
What is the worker's mission?
Are there any proposals to change the team?
Which schedules are set up for the workers?
Tell the worker never to promise dates.
From now on the worker should keep its answers short.
Teach the worker a new rule.
Make the worker forget that lesson.
Make a worker for invoices.
We need a new agent that handles translations.
Pause the worker.
Start the worker again.
Merge the worker and the worker.
Change the worker's mission.
Raise the worker's budget.
""".strip().splitlines()

# Talk only where there is a turn before it.
ABOUT_THE_TURN = """
What did that cost?
How expensive was this request?
How many tokens did it take?
Why did that take so long?
Which worker did this?
Which model wrote that?
Do this every Monday.
Make this a recurring weekly job.
Why was this given to the worker?
""".strip().splitlines()

# What sounds like talk, and is not.
WORK = """
How much did I spend last month?
What did we spend on advertising?
How much does it cost?
What is the status of the order?
Why is the payment stuck?
Why was the transfer rejected?
The account is blocked.
When is the worker coming to the house?
The agent was rude, I want to complain.
Let me talk to a human agent.
How is the football team doing?
What is on the to-do list?
Schedule a team meeting every Monday.
Set a reminder.
Pause the music.
How are you doing?
What can you do?
Who do you work for?
Draft a job advert for a warehouse worker.
Write a status report for the client.
Why does the background worker process crash?
Plan the budget for next year.
Ask the worker to write a post about the launch.
Have the worker check these numbers.
What is on the agenda for today?
Turn this into a monthly calendar.
Make it shorter.
""".strip().splitlines()

# A question that has one of these, and otherwise only the words below, has nothing else to be about.
TEAM_WORDS = """worker workspace task request output lesson revision review reviewer queue stuck idle
    router token proposal approval attention"""
COMMON_WORDS = """team agent model mission memory budget limit schedule spend spent cost pay paid money dollar
    expensive cheap cheapest total rate share percent many few least often long slow fast quick good bad well
    best worst better worse wrong right new old open busy free close left ready status summary
    progress problem trouble fail failure block pause stop wait run finish complete done approve reject revise
    escalate learn learnt remember know improve perform compare merge change route send sent give gave given
    go went gone get got come came use need take took make made handle happen pick choose chose look show list
    tell work doing having anything anyone anybody something someone everything everyone nothing thing one
    still yet now moment currently lately recently far since last latest next past ago today yesterday
    tomorrow overnight morning night hour day week month year time average overall number responsible isn aren
    wasn hasn haven wrote answer monday tuesday wednesday thursday friday saturday sunday"""
