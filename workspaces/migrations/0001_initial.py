import django.db.models.deletion
import django.db.models.functions.text
import django.utils.timezone
import foundation.ids
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('llm', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Recount',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('subject', models.CharField(choices=[('tasks', 'Tasks'), ('requests', 'Requests')], max_length=16)),
                ('first_day', models.PositiveIntegerField()),
                ('last_day', models.PositiveIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name='Token',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('by_kind', models.CharField(choices=[('person', 'Person'), ('supervisor', 'Supervisor'), ('worker', 'Worker'), ('submitter', 'Submitter'), ('system', 'System')], max_length=16)),
                ('by_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('by_name', models.CharField(max_length=150)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('name', models.CharField(max_length=80)),
                ('secret_hash', models.CharField(max_length=64, unique=True)),
                ('is_read_only', models.BooleanField(default=False)),
                ('is_submit_only', models.BooleanField(default=False)),
                ('last_seen_at', models.DateTimeField(null=True)),
                ('revoked_at', models.DateTimeField(null=True)),
                ('calls', models.PositiveIntegerField(default=0)),
                ('calls_reset_at', models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                'ordering': ['created_at'],
            },
        ),
        migrations.CreateModel(
            name='Workspace',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('name', models.CharField(max_length=80)),
                ('mission_version', models.PositiveIntegerField(default=0)),
                ('runner', models.CharField(choices=[('builtin', 'The built-in agent'), ('external', 'An outside agent, over MCP')], default='builtin', max_length=16)),
                ('runs_at_once', models.PositiveSmallIntegerField(null=True)),
                ('review_limit', models.PositiveIntegerField(null=True)),
                ('review_policy', models.CharField(choices=[('person', 'A person'), ('supervisor_first', 'The supervisor first, then a person'), ('supervisor', 'The supervisor, which asks a person when it is unsure')], default='person', max_length=16)),
                ('review_sample', models.PositiveSmallIntegerField(null=True)),
                ('learns_from_judge', models.BooleanField(default=False)),
                ('tool_modes', models.JSONField(default=dict)),
                ('is_temporary', models.BooleanField(default=False)),
                ('shape_kind', models.CharField(choices=[('text', 'Free text'), ('choice', 'One of a list'), ('json', 'JSON that fits a schema')], default='text', max_length=16)),
                ('shape_spec', models.TextField(blank=True)),
                ('keeps_examples', models.BooleanField(default=True)),
                ('masks_examples', models.BooleanField(default=False)),
                ('mask_patterns', models.TextField(blank=True)),
                ('lessons_need_approval', models.BooleanField(default=False)),
                ('recall_tokens', models.PositiveIntegerField(default=4000)),
                ('notification_settings', models.JSONField(default=dict)),
                ('is_paused', models.BooleanField(default=False)),
                ('was_paused_with_all', models.BooleanField(default=False)),
                ('archived_at', models.DateTimeField(null=True)),
                ('closed_at', models.DateTimeField(null=True)),
                ('is_merged', models.BooleanField(default=False)),
                ('last_started_at', models.DateTimeField(null=True)),
                ('pulse', models.PositiveBigIntegerField(default=0)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('updated_at', models.DateTimeField(auto_now=True)),
                ('model', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='workspaces', to='llm.chatmodel')),
            ],
            options={
                'ordering': [django.db.models.functions.text.Lower('name')],
            },
        ),
        migrations.CreateModel(
            name='MemoryItem',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('by_kind', models.CharField(choices=[('person', 'Person'), ('supervisor', 'Supervisor'), ('worker', 'Worker'), ('submitter', 'Submitter'), ('system', 'System')], max_length=16)),
                ('by_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('by_name', models.CharField(max_length=150)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('kind', models.CharField(choices=[('lesson', 'Lesson'), ('example', 'Example')], max_length=16)),
                ('source', models.CharField(choices=[('verdict', 'Verdict'), ('instruction', 'Instruction'), ('suggestion', 'Suggestion'), ('standing_note', 'Standing Note'), ('import', 'Import')], max_length=16)),
                ('source_task_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('is_active', models.BooleanField(default=True)),
                ('is_pinned', models.BooleanField(default=False)),
                ('is_suggested', models.BooleanField(default=False)),
                ('is_provisional', models.BooleanField(default=False)),
                ('is_edited', models.BooleanField(default=False)),
                ('times_taught', models.PositiveIntegerField(default=1)),
                ('times_approved', models.PositiveIntegerField(default=0)),
                ('times_corrected', models.PositiveIntegerField(default=0)),
                ('stamp', models.PositiveBigIntegerField(default=0)),
                ('joined_to', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='joined', to='workspaces.memoryitem')),
            ],
        ),
        migrations.CreateModel(
            name='Conflict',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('state', models.CharField(choices=[('open', 'Open'), ('replaced', 'Replaced'), ('both_kept', 'Both Kept'), ('older_kept', 'Older Kept'), ('gone', 'Gone')], default='open', max_length=16)),
                ('newer', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='conflicts', to='workspaces.memoryitem')),
                ('older', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='workspaces.memoryitem')),
            ],
        ),
        migrations.CreateModel(
            name='MemoryVersion',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('text', models.TextField()),
                ('output', models.TextField(blank=True)),
                ('embedding', models.BinaryField(null=True)),
                ('embedded_with', models.CharField(blank=True, max_length=500)),
                ('redacted_at', models.DateTimeField(null=True)),
                ('item', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='versions', to='workspaces.memoryitem')),
            ],
        ),
        migrations.AddField(
            model_name='memoryitem',
            name='current',
            field=models.OneToOneField(on_delete=django.db.models.deletion.RESTRICT, related_name='current_of', to='workspaces.memoryversion'),
        ),
        migrations.CreateModel(
            name='MemoryChange',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('by_kind', models.CharField(choices=[('person', 'Person'), ('supervisor', 'Supervisor'), ('worker', 'Worker'), ('submitter', 'Submitter'), ('system', 'System')], max_length=16)),
                ('by_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('by_name', models.CharField(max_length=150)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('action', models.CharField(choices=[('add', 'Added'), ('suggest', 'Suggested'), ('accept', 'Accepted'), ('dismiss', 'Dismissed'), ('reword', 'Reworded'), ('reinforce', 'Taught again'), ('retire', 'Retired'), ('restore', 'Restored'), ('pin', 'Pinned'), ('unpin', 'Unpinned'), ('keep', 'Kept when offered for retirement'), ('join', 'Joined to another lesson'), ('hold', 'Left for a decision'), ('replace', 'Replaced an older lesson'), ('replaced', 'Replaced by a newer lesson'), ('return', 'Brought back')], max_length=16)),
                ('reason', models.CharField(blank=True, max_length=200)),
                ('was_recalled', models.BooleanField(null=True)),
                ('undone_at', models.DateTimeField(null=True)),
                ('item', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='changes', to='workspaces.memoryitem')),
                ('other', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='workspaces.memoryitem')),
                ('previous', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='workspaces.memoryversion')),
                ('version', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='workspaces.memoryversion')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Subtotal',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('ledger', models.CharField(max_length=32)),
                ('first_day', models.PositiveIntegerField()),
                ('last_day', models.PositiveIntegerField()),
                ('figures', models.JSONField(null=True)),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('ledger', 'first_day', 'last_day'), name='one_subtotal_a_span')],
            },
        ),
        migrations.CreateModel(
            name='AgentSession',
            fields=[
                ('id', models.CharField(max_length=32, primary_key=True, serialize=False)),
                ('client_name', models.CharField(blank=True, max_length=80)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('last_seen_at', models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ('present_until', models.DateTimeField(db_index=True, null=True)),
                ('is_closed', models.BooleanField(default=False)),
                ('stream_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('stream_until', models.DateTimeField(null=True)),
                ('asks_for_tasks', models.BooleanField(default=False)),
                ('ignored_pushes', models.PositiveSmallIntegerField(default=0)),
                ('quiet_until', models.DateTimeField(null=True)),
                ('last_task_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('token', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='sessions', to='workspaces.token')),
            ],
        ),
        migrations.CreateModel(
            name='WaitLimit',
            fields=[
                ('workspace', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to='workspaces.workspace')),
                ('minutes', models.PositiveIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name='ToolServer',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('by_kind', models.CharField(choices=[('person', 'Person'), ('supervisor', 'Supervisor'), ('worker', 'Worker'), ('submitter', 'Submitter'), ('system', 'System')], max_length=16)),
                ('by_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('by_name', models.CharField(max_length=150)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('name', models.CharField(max_length=24)),
                ('command', models.TextField(blank=True)),
                ('origin', models.TextField(blank=True)),
                ('encrypted_url', models.TextField(blank=True)),
                ('encrypted_secrets', models.TextField(blank=True)),
                ('secret_names', models.JSONField(default=list)),
                ('may_be_private', models.BooleanField(default=False)),
                ('timeout_seconds', models.PositiveSmallIntegerField()),
                ('state', models.CharField(choices=[('listing', 'Listing its tools'), ('ready', 'Ready'), ('faulty', 'Not working')], default='listing', max_length=16)),
                ('state_note', models.TextField(blank=True)),
                ('list_at', models.DateTimeField(null=True)),
                ('listing', models.PositiveIntegerField(default=0)),
                ('workspace', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='tool_servers', to='workspaces.workspace')),
            ],
            options={
                'ordering': ['name'],
            },
        ),
        migrations.AddField(
            model_name='token',
            name='workspace',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='tokens', to='workspaces.workspace'),
        ),
        migrations.CreateModel(
            name='Need',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(choices=[('review', 'Review'), ('escalation', 'Escalation'), ('question', 'Question'), ('failure', 'Failure'), ('permission', 'Permission'), ('webhook', 'Webhook'), ('channel', 'Notice channel'), ('form', 'Form'), ('assignment', 'Assignment'), ('suggestion', 'Suggestion'), ('model', 'Model'), ('budget', 'Budget'), ('request', 'Request'), ('autonomy', 'Sampled review'), ('proposal', 'Proposal'), ('schedule', 'Schedule'), ('trigger', 'Trigger')], max_length=16)),
                ('subject_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('owner_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('role', models.CharField(choices=[('viewer', 'Viewer'), ('reviewer', 'Reviewer'), ('admin', 'Admin')], max_length=16)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('reserved_by_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('reserved_by_name', models.CharField(blank=True, max_length=150)),
                ('reserved_until', models.DateTimeField(null=True)),
                ('reserved_in', foundation.ids.IdField(blank=True, max_length=11)),
                ('workspace', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='needs', to='workspaces.workspace')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Mission',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('by_kind', models.CharField(choices=[('person', 'Person'), ('supervisor', 'Supervisor'), ('worker', 'Worker'), ('submitter', 'Submitter'), ('system', 'System')], max_length=16)),
                ('by_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('by_name', models.CharField(max_length=150)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('version', models.PositiveIntegerField()),
                ('text', models.TextField()),
                ('reason', models.CharField(max_length=200)),
                ('workspace', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='missions', to='workspaces.workspace')),
            ],
            options={
                'ordering': ['-version'],
            },
        ),
        migrations.AddField(
            model_name='memoryitem',
            name='workspace',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='memory', to='workspaces.workspace'),
        ),
        migrations.CreateModel(
            name='Member',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='memberships', to=settings.AUTH_USER_MODEL)),
                ('workspace', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='members', to='workspaces.workspace')),
            ],
        ),
        migrations.CreateModel(
            name='ImportPreview',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('by_kind', models.CharField(choices=[('person', 'Person'), ('supervisor', 'Supervisor'), ('worker', 'Worker'), ('submitter', 'Submitter'), ('system', 'System')], max_length=16)),
                ('by_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('by_name', models.CharField(max_length=150)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('name', models.CharField(max_length=80)),
                ('entries', models.JSONField()),
                ('unticked', models.JSONField(default=list)),
                ('workspace', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='import_previews', to='workspaces.workspace')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='AllowedTool',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('by_kind', models.CharField(choices=[('person', 'Person'), ('supervisor', 'Supervisor'), ('worker', 'Worker'), ('submitter', 'Submitter'), ('system', 'System')], max_length=16)),
                ('by_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('by_name', models.CharField(max_length=150)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('name', models.CharField(max_length=200)),
                ('workspace', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='allowed_tools', to='workspaces.workspace')),
            ],
            options={
                'ordering': ['name'],
            },
        ),
        migrations.CreateModel(
            name='Skip',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('person_id', foundation.ids.IdField(max_length=11)),
                ('need', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='skips', to='workspaces.need')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('person_id', 'need'), name='one_skip_a_person')],
            },
        ),
        migrations.CreateModel(
            name='ServerTool',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=64)),
                ('remote_name', models.TextField()),
                ('description', models.TextField(blank=True)),
                ('parameters', models.TextField()),
                ('claims_read_only', models.BooleanField(default=False)),
                ('mode', models.CharField(choices=[('allow', 'Allow'), ('ask', 'Ask'), ('deny', 'Deny')], default='deny', max_length=8)),
                ('server', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='tools', to='workspaces.toolserver')),
            ],
            options={
                'ordering': ['name'],
                'constraints': [models.UniqueConstraint(fields=('server', 'name'), name='one_tool_a_name')],
            },
        ),
        migrations.AddConstraint(
            model_name='workspace',
            constraint=models.UniqueConstraint(django.db.models.functions.text.Lower('name'), condition=models.Q(('archived_at', None)), name='one_workspace_a_name'),
        ),
        migrations.AddIndex(
            model_name='toolserver',
            index=models.Index(condition=models.Q(('list_at__isnull', False)), fields=['list_at'], name='servers_to_list'),
        ),
        migrations.AddConstraint(
            model_name='toolserver',
            constraint=models.UniqueConstraint(fields=('workspace', 'name'), name='one_server_a_name'),
        ),
        migrations.AddIndex(
            model_name='need',
            index=models.Index(condition=models.Q(('reserved_until__isnull', False)), fields=['reserved_until'], name='needs_reserved'),
        ),
        migrations.AddConstraint(
            model_name='need',
            constraint=models.UniqueConstraint(fields=('subject_id', 'kind'), name='one_need_a_subject'),
        ),
        migrations.AddConstraint(
            model_name='mission',
            constraint=models.UniqueConstraint(fields=('workspace', 'version'), name='one_mission_a_version'),
        ),
        migrations.AddIndex(
            model_name='memoryitem',
            index=models.Index(fields=['workspace', 'kind', 'is_active', 'created_at'], name='memory_by_kind'),
        ),
        migrations.AddIndex(
            model_name='memoryitem',
            index=models.Index(fields=['workspace', 'kind', '-is_pinned', '-created_at'], name='memory_as_listed'),
        ),
        migrations.AddIndex(
            model_name='memoryitem',
            index=models.Index(fields=['workspace', 'stamp'], name='memory_by_stamp'),
        ),
        migrations.AddIndex(
            model_name='memoryitem',
            index=models.Index(fields=['workspace', '-created_at'], name='memory_newest'),
        ),
        migrations.AddIndex(
            model_name='memoryitem',
            index=models.Index(condition=models.Q(('kind', 'lesson')), fields=['-created_at'], name='lessons_newest'),
        ),
        migrations.AddIndex(
            model_name='memoryitem',
            index=models.Index(condition=models.Q(('joined_to__isnull', False)), fields=['joined_to'], name='joined_notes'),
        ),
        migrations.AddIndex(
            model_name='memoryitem',
            index=models.Index(condition=models.Q(('kind', 'example'), ('source', 'verdict'), _negated=True), fields=['workspace'], name='chosen_memory'),
        ),
        migrations.AddConstraint(
            model_name='member',
            constraint=models.UniqueConstraint(fields=('user', 'workspace'), name='one_membership'),
        ),
        migrations.AddConstraint(
            model_name='allowedtool',
            constraint=models.UniqueConstraint(fields=('workspace', 'name'), name='one_allowance_a_tool'),
        ),
    ]
