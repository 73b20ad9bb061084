import django.db.models.deletion
import django.utils.timezone
import foundation.ids
import tasks.models
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('llm', '0001_initial'),
        ('workspaces', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='FileContent',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('data', models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name='FileText',
            fields=[
                ('stored', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to='tasks.filecontent')),
                ('kind', models.CharField(max_length=8)),
                ('characters', models.PositiveIntegerField()),
                ('note', models.TextField(blank=True)),
                ('text', models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name='Run',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('slot', models.PositiveSmallIntegerField()),
                ('model_name', models.CharField(max_length=500)),
                ('started_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('lease_until', models.DateTimeField()),
                ('ended_at', models.DateTimeField(null=True)),
                ('draft', models.TextField(blank=True)),
                ('draft_is_reasoning', models.BooleanField(default=False)),
                ('draft_ticks', models.PositiveIntegerField(default=0)),
                ('was_pushed', models.BooleanField(default=False)),
                ('claimed_at_seq', models.PositiveIntegerField(default=0)),
                ('was_interrupted', models.BooleanField(default=False)),
                ('given_to', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='workspaces.agentsession')),
                ('mission', models.ForeignKey(on_delete=django.db.models.deletion.RESTRICT, related_name='runs', to='workspaces.mission')),
                ('owner', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='workspaces.agentsession')),
                ('recalled', models.ManyToManyField(related_name='runs', to='workspaces.memoryversion')),
                ('token', models.ForeignKey(null=True, on_delete=django.db.models.deletion.RESTRICT, related_name='runs', to='workspaces.token')),
                ('workspace', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='runs', to='workspaces.workspace')),
            ],
        ),
        migrations.CreateModel(
            name='Push',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(choices=[('message', 'Message'), ('stop', 'Stop'), ('permission', 'Permission')], max_length=16)),
                ('data', models.JSONField()),
                ('not_before', models.DateTimeField()),
                ('is_sent', models.BooleanField(default=False)),
                ('session', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='pushes', to='workspaces.agentsession')),
                ('token', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='pushes', to='workspaces.token')),
                ('run', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='pushes', to='tasks.run')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Output',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('by_kind', models.CharField(choices=[('person', 'Person'), ('supervisor', 'Supervisor'), ('worker', 'Worker'), ('submitter', 'Submitter'), ('system', 'System')], max_length=16)),
                ('by_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('by_name', models.CharField(max_length=150)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('version', models.PositiveIntegerField()),
                ('text', models.TextField(blank=True)),
                ('shape_kind', models.CharField(max_length=16)),
                ('approach', models.TextField(blank=True)),
                ('assumptions', models.TextField(blank=True)),
                ('ending', models.CharField(default='complete', max_length=16)),
                ('problem', models.TextField(blank=True)),
                ('settles_at', models.DateTimeField(null=True)),
                ('is_used', models.BooleanField(default=False)),
                ('previous', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='tasks.output')),
                ('run', models.ForeignKey(null=True, on_delete=django.db.models.deletion.RESTRICT, related_name='outputs', to='tasks.run')),
            ],
        ),
        migrations.CreateModel(
            name='Elicitation',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('message', models.TextField()),
                ('schema', models.TextField(blank=True)),
                ('url', models.TextField(blank=True)),
                ('action', models.CharField(blank=True, choices=[('accept', 'Accept'), ('decline', 'Decline'), ('cancel', 'Cancel')], max_length=8)),
                ('content', models.JSONField(null=True)),
                ('is_awaited', models.BooleanField(default=True)),
                ('run', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='elicitations', to='tasks.run')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Task',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('by_kind', models.CharField(choices=[('person', 'Person'), ('supervisor', 'Supervisor'), ('worker', 'Worker'), ('submitter', 'Submitter'), ('system', 'System')], max_length=16)),
                ('by_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('by_name', models.CharField(max_length=150)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('reference', models.CharField(blank=True, max_length=200)),
                ('source_url', models.TextField(blank=True)),
                ('metadata', models.JSONField(default=dict)),
                ('title', models.CharField(max_length=200)),
                ('brief', models.TextField()),
                ('criteria', models.TextField(blank=True)),
                ('priority', models.SmallIntegerField(choices=[(-1, 'Low'), (0, 'Normal'), (1, 'High'), (2, 'Urgent')], default=0)),
                ('sort_order', models.FloatField(default=tasks.models.seconds_now)),
                ('is_for_person', models.BooleanField(default=False)),
                ('review', models.CharField(choices=[('usual', 'As the workspace says'), ('person', "Stop for a person's approval"), ('unattended', 'Go on without a person')], default='usual', max_length=16)),
                ('allows_all_tools', models.BooleanField(default=False)),
                ('state', models.CharField(choices=[('queued', 'Queued'), ('running', 'Running'), ('waiting', 'Waiting'), ('in_review', 'In review'), ('escalated', 'Escalated'), ('approved', 'Approved'), ('rejected', 'Rejected'), ('failed', 'Failed'), ('cancelled', 'Cancelled'), ('redirected', 'Moved')], default='queued', max_length=16)),
                ('state_note', models.TextField(blank=True)),
                ('state_changed_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('waiting_for', models.CharField(blank=True, choices=[('answer', 'Answer'), ('model', 'Model'), ('person', 'Person'), ('budget', 'Budget'), ('permission', 'Permission')], max_length=16)),
                ('resume_at', models.DateTimeField(null=True)),
                ('failed_attempts', models.PositiveSmallIntegerField(default=0)),
                ('rate_limited_attempts', models.PositiveSmallIntegerField(default=0)),
                ('turns', models.PositiveSmallIntegerField(default=0)),
                ('last_seq', models.PositiveIntegerField(default=0)),
                ('judge_at', models.DateTimeField(null=True)),
                ('judge_attempts', models.PositiveSmallIntegerField(default=0)),
                ('is_unreviewed', models.BooleanField(default=False)),
                ('is_withdrawn', models.BooleanField(default=False)),
                ('is_called_off', models.BooleanField(default=False)),
                ('is_unreported', models.BooleanField(default=False)),
                ('release_at', models.DateTimeField(null=True)),
                ('is_sent', models.BooleanField(default=False)),
                ('erased_at', models.DateTimeField(null=True)),
                ('trace', models.TextField(blank=True, db_default='', default='')),
                ('budget', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='llm.budget')),
                ('output', models.OneToOneField(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='current_of', to='tasks.output')),
                ('parent', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='tasks.task')),
                ('workspace', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='tasks', to='workspaces.workspace')),
            ],
        ),
        migrations.AddField(
            model_name='run',
            name='task',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='runs', to='tasks.task'),
        ),
        migrations.CreateModel(
            name='Permission',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('request_id', models.CharField(max_length=200)),
                ('tool_name', models.CharField(max_length=200)),
                ('description', models.TextField(blank=True)),
                ('input', models.TextField(blank=True)),
                ('is_repeat', models.BooleanField(default=False)),
                ('answer', models.CharField(blank=True, choices=[('allow', 'Allow'), ('deny', 'Deny')], max_length=8)),
                ('answered_by', models.CharField(blank=True, max_length=150)),
                ('answered_at', models.DateTimeField(null=True)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('session', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='workspaces.agentsession')),
                ('token', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='permissions', to='workspaces.token')),
                ('workspace', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='permissions', to='workspaces.workspace')),
                ('run', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='permissions', to='tasks.run')),
                ('task', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='permissions', to='tasks.task')),
            ],
        ),
        migrations.AddField(
            model_name='output',
            name='task',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='outputs', to='tasks.task'),
        ),
        migrations.CreateModel(
            name='Event',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('by_kind', models.CharField(choices=[('person', 'Person'), ('supervisor', 'Supervisor'), ('worker', 'Worker'), ('submitter', 'Submitter'), ('system', 'System')], max_length=16)),
                ('by_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('by_name', models.CharField(max_length=150)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('seq', models.PositiveIntegerField()),
                ('kind', models.CharField(choices=[('created', 'Created'), ('message', 'Message'), ('revision', 'Revision'), ('prompt', 'Prompt'), ('reasoning', 'Reasoning'), ('reply', 'Reply'), ('progress', 'Progress'), ('tool_start', 'Tool Start'), ('tool_result', 'Tool Result'), ('long_result', 'Long Result'), ('file', 'File'), ('question', 'Question'), ('output', 'Output'), ('checks', 'Checks'), ('verdict', 'Verdict'), ('undo', 'Undo'), ('note', 'Note'), ('problem', 'Problem')], max_length=16)),
                ('text', models.TextField(blank=True)),
                ('data', models.JSONField(default=dict)),
                ('output', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='tasks.output')),
                ('task', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='events', to='tasks.task')),
            ],
            options={
                'ordering': ['seq'],
            },
        ),
        migrations.CreateModel(
            name='Attachment',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('filename', models.CharField(max_length=200)),
                ('mime_type', models.CharField(max_length=200)),
                ('size', models.PositiveIntegerField()),
                ('event', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='attachments', to='tasks.event')),
                ('stored', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tasks.filecontent')),
                ('task', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='attachments', to='tasks.task')),
            ],
            options={
                'ordering': ['event_id', 'filename'],
            },
        ),
        migrations.CreateModel(
            name='Passage',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('start', models.PositiveIntegerField()),
                ('end', models.PositiveIntegerField()),
                ('place', models.TextField(blank=True)),
                ('words', models.BinaryField()),
                ('embedding', models.BinaryField(null=True)),
                ('embedded_with', models.TextField(blank=True)),
                ('stored', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='tasks.filecontent')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('stored', 'start'), name='one_passage_a_start')],
            },
        ),
        migrations.CreateModel(
            name='ReferenceFile',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('by_kind', models.CharField(choices=[('person', 'Person'), ('supervisor', 'Supervisor'), ('worker', 'Worker'), ('submitter', 'Submitter'), ('system', 'System')], max_length=16)),
                ('by_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('by_name', models.CharField(max_length=150)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('filename', models.CharField(max_length=200)),
                ('mime_type', models.CharField(max_length=200)),
                ('size', models.PositiveIntegerField()),
                ('passage_count', models.PositiveIntegerField(null=True)),
                ('note', models.TextField(blank=True)),
                ('index_at', models.DateTimeField(db_index=True, null=True)),
                ('copied_by', foundation.ids.IdField(blank=True, max_length=11)),
                ('stored', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tasks.filecontent')),
                ('workspace', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='reference_files', to='workspaces.workspace')),
            ],
            options={
                'ordering': ['filename'],
                'constraints': [models.UniqueConstraint(fields=('workspace', 'filename'), name='one_reference_a_name')],
            },
        ),
        migrations.AddIndex(
            model_name='task',
            index=models.Index(fields=['workspace', 'state', '-priority', 'sort_order'], name='tasks_in_turn'),
        ),
        migrations.AddIndex(
            model_name='task',
            index=models.Index(fields=['workspace', '-created_at'], name='tasks_newest'),
        ),
        migrations.AddIndex(
            model_name='task',
            index=models.Index(fields=['-created_at'], name='all_tasks_newest'),
        ),
        migrations.AddIndex(
            model_name='task',
            index=models.Index(fields=['state', '-created_at'], name='tasks_by_state'),
        ),
        migrations.AddIndex(
            model_name='task',
            index=models.Index(fields=['workspace', 'state', 'state_changed_at'], name='tasks_by_last_move'),
        ),
        migrations.AddIndex(
            model_name='task',
            index=models.Index(condition=models.Q(('is_unreviewed', True)), fields=['-created_at'], name='unreviewed_tasks'),
        ),
        migrations.AddIndex(
            model_name='task',
            index=models.Index(condition=models.Q(('priority', 0), _negated=True), fields=['workspace', 'priority', '-created_at'], name='tasks_by_priority'),
        ),
        migrations.AddIndex(
            model_name='task',
            index=models.Index(condition=models.Q(('by_kind', 'worker')), fields=['-created_at'], name='tasks_from_workers'),
        ),
        migrations.AddIndex(
            model_name='task',
            index=models.Index(condition=models.Q(('by_kind', 'submitter')), fields=['by_id', '-created_at'], name='tasks_by_submitter'),
        ),
        migrations.AddIndex(
            model_name='task',
            index=models.Index(condition=models.Q(('reference', ''), _negated=True), fields=['reference'], name='tasks_by_reference'),
        ),
        migrations.AddIndex(
            model_name='task',
            index=models.Index(condition=models.Q(('resume_at__isnull', False)), fields=['resume_at'], name='tasks_to_resume'),
        ),
        migrations.AddIndex(
            model_name='task',
            index=models.Index(condition=models.Q(('judge_at__isnull', False)), fields=['judge_at'], name='tasks_to_judge'),
        ),
        migrations.AddIndex(
            model_name='task',
            index=models.Index(condition=models.Q(('release_at__isnull', False)), fields=['release_at'], name='tasks_to_release'),
        ),
        migrations.AddIndex(
            model_name='task',
            index=models.Index(condition=models.Q(('is_unreported', True)), fields=['state_changed_at'], name='tasks_to_report'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(fields=['workspace', '-started_at'], name='runs_newest'),
        ),
        migrations.AddConstraint(
            model_name='run',
            constraint=models.UniqueConstraint(condition=models.Q(('ended_at', None)), fields=('task',), name='one_live_run_a_task'),
        ),
        migrations.AddConstraint(
            model_name='run',
            constraint=models.UniqueConstraint(condition=models.Q(('ended_at', None)), fields=('workspace', 'slot'), name='one_live_run_a_slot'),
        ),
        migrations.AddIndex(
            model_name='permission',
            index=models.Index(fields=['token', 'request_id'], name='permissions_by_request'),
        ),
        migrations.AddConstraint(
            model_name='output',
            constraint=models.UniqueConstraint(fields=('task', 'version'), name='one_output_a_version'),
        ),
        migrations.AddIndex(
            model_name='event',
            index=models.Index(condition=models.Q(('kind', 'question')), fields=['task'], name='questions_by_task'),
        ),
        migrations.AddConstraint(
            model_name='event',
            constraint=models.UniqueConstraint(fields=('task', 'seq'), name='one_event_a_seq'),
        ),
    ]
