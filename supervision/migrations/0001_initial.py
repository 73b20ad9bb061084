import django.db.models.deletion
import django.db.models.functions.text
import django.utils.timezone
import foundation.ids
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('llm', '0001_initial'),
        ('tasks', '0001_initial'),
        ('workspaces', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='EmbeddedMission',
            fields=[
                ('workspace', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to='workspaces.workspace')),
                ('digest', models.CharField(max_length=64)),
                ('embeddings', models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name='RoutingRules',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('threshold', models.FloatField()),
            ],
        ),
        migrations.CreateModel(
            name='SpecialistRules',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('are_allowed', models.BooleanField(default=True)),
                ('tool_names', models.JSONField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name='Redirect',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('by_kind', models.CharField(choices=[('person', 'Person'), ('supervisor', 'Supervisor'), ('worker', 'Worker'), ('system', 'System')], max_length=16)),
                ('by_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('by_name', models.CharField(max_length=150)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('source', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='tasks.task')),
                ('target', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='tasks.task')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Request',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('by_kind', models.CharField(choices=[('person', 'Person'), ('supervisor', 'Supervisor'), ('worker', 'Worker'), ('system', 'System')], max_length=16)),
                ('by_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('by_name', models.CharField(max_length=150)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('title', models.CharField(max_length=200)),
                ('text', models.TextField()),
                ('planning', models.CharField(choices=[('auto', 'Plan if it needs several workers'), ('always', 'Always make a plan'), ('never', 'One worker, no plan')], default='auto', max_length=16)),
                ('scope', models.JSONField(null=True)),
                ('state', models.CharField(choices=[('routing', 'Routing'), ('unrouted', 'Needs a worker'), ('planning', 'Planning'), ('proposed', 'Plan to approve'), ('running', 'Running'), ('answered', 'Answered'), ('accepted', 'Accepted'), ('cancelled', 'Cancelled')], default='routing', max_length=16)),
                ('state_note', models.TextField(blank=True)),
                ('think_at', models.DateTimeField(null=True)),
                ('think_turn', models.PositiveIntegerField(default=0)),
                ('failed_attempts', models.PositiveSmallIntegerField(default=0)),
                ('planning_note', models.TextField(blank=True)),
                ('plan_version', models.PositiveIntegerField(default=0)),
                ('plan_approved_at', models.DateTimeField(null=True)),
                ('embedding', models.BinaryField(null=True)),
                ('embedded_with', models.CharField(blank=True, max_length=500)),
                ('is_accepted_by_verdict', models.BooleanField(default=False)),
                ('ended_at', models.DateTimeField(null=True)),
                ('share_hash', models.CharField(blank=True, max_length=64)),
                ('pulse', models.PositiveBigIntegerField(default=0)),
                ('budget', models.OneToOneField(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='llm.budget')),
                ('involved', models.ManyToManyField(related_name='+', to='workspaces.workspace')),
                ('similar', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='supervision.request')),
            ],
            options={
                'ordering': ['-created_at'],
            },
        ),
        migrations.CreateModel(
            name='Entry',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('by_kind', models.CharField(choices=[('person', 'Person'), ('supervisor', 'Supervisor'), ('worker', 'Worker'), ('system', 'System')], max_length=16)),
                ('by_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('by_name', models.CharField(max_length=150)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('text', models.TextField()),
                ('remark', models.TextField(blank=True)),
                ('request', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='entries', to='supervision.request')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='RequestFile',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('filename', models.CharField(max_length=200)),
                ('mime_type', models.CharField(max_length=200)),
                ('size', models.PositiveIntegerField()),
                ('request', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='files', to='supervision.request')),
                ('stored', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tasks.filecontent')),
            ],
            options={
                'ordering': ['filename'],
            },
        ),
        migrations.CreateModel(
            name='Sample',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('text', models.TextField()),
                ('belongs', models.BooleanField(default=True)),
                ('source', models.CharField(choices=[('choice', 'Somebody chose the workspace'), ('verdict', "A reviewer's verdict"), ('redirect', 'The task was moved'), ('import', 'Imported')], max_length=16)),
                ('embedding', models.BinaryField(null=True)),
                ('embedded_with', models.CharField(blank=True, max_length=500)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('task', models.OneToOneField(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='tasks.task')),
                ('workspace', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='workspaces.workspace')),
            ],
        ),
        migrations.CreateModel(
            name='SavedPlan',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('by_kind', models.CharField(choices=[('person', 'Person'), ('supervisor', 'Supervisor'), ('worker', 'Worker'), ('system', 'System')], max_length=16)),
                ('by_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('by_name', models.CharField(max_length=150)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('name', models.CharField(max_length=80)),
                ('text', models.TextField()),
                ('steps', models.JSONField()),
                ('text_inputs', models.JSONField(default=list)),
                ('file_inputs', models.JSONField(default=list)),
            ],
            options={
                'ordering': [django.db.models.functions.text.Lower('name')],
                'constraints': [models.UniqueConstraint(django.db.models.functions.text.Lower('name'), name='one_plan_a_name')],
            },
        ),
        migrations.CreateModel(
            name='Step',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('position', models.PositiveSmallIntegerField(default=0)),
                ('title', models.CharField(max_length=200)),
                ('specialist_role', models.CharField(blank=True, max_length=80)),
                ('specialist_context', models.TextField(blank=True)),
                ('specialist_tools', models.JSONField(default=list)),
                ('rationale', models.TextField(blank=True)),
                ('confidence', models.FloatField(null=True)),
                ('goal', models.TextField(blank=True)),
                ('context', models.TextField(blank=True)),
                ('inputs', models.TextField(blank=True)),
                ('constraints', models.TextField(blank=True)),
                ('expected_output', models.TextField(blank=True)),
                ('criteria', models.TextField(blank=True)),
                ('gets_request', models.BooleanField(default=False)),
                ('filenames', models.JSONField(default=list)),
                ('after', models.JSONField(default=list)),
                ('items', models.JSONField(default=list)),
                ('items_from', foundation.ids.IdField(blank=True, max_length=11)),
                ('review', models.CharField(choices=[('usual', 'As the workspace says'), ('person', "Stop for a person's approval"), ('unattended', 'Go on without a person')], default='usual', max_length=16)),
                ('is_as_planned', models.BooleanField(default=False)),
                ('is_skipped', models.BooleanField(default=False)),
                ('problem', models.TextField(blank=True)),
                ('dropped_at', models.DateTimeField(null=True)),
                ('request', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='steps', to='supervision.request')),
                ('workspace', models.ForeignKey(null=True, on_delete=django.db.models.deletion.RESTRICT, related_name='+', to='workspaces.workspace')),
            ],
            options={
                'ordering': ['position'],
            },
        ),
        migrations.CreateModel(
            name='Piece',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('position', models.PositiveSmallIntegerField(default=0)),
                ('item', models.TextField(blank=True)),
                ('built_on', models.JSONField(default=list)),
                ('is_skipped', models.BooleanField(default=False)),
                ('rationale', models.TextField(blank=True)),
                ('confidence', models.FloatField(null=True)),
                ('is_brief_tried', models.BooleanField(default=False)),
                ('brief_faults', models.JSONField(default=list)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('replaced_at', models.DateTimeField(null=True)),
                ('accepted', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='tasks.output')),
                ('task', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='tasks.task')),
                ('step', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='pieces', to='supervision.step')),
            ],
            options={
                'ordering': ['position', 'created_at'],
            },
        ),
        migrations.CreateModel(
            name='Decision',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('by_kind', models.CharField(choices=[('person', 'Person'), ('supervisor', 'Supervisor'), ('worker', 'Worker'), ('system', 'System')], max_length=16)),
                ('by_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('by_name', models.CharField(max_length=150)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('decider', models.CharField(choices=[('embeddings', 'Embeddings'), ('model', 'The routing model'), ('planner', 'The planner'), ('person', 'A person'), ('nobody', 'Nobody')], max_length=16)),
                ('confidence', models.FloatField(null=True)),
                ('rationale', models.TextField(blank=True)),
                ('candidates', models.JSONField(default=list)),
                ('outcome', models.CharField(blank=True, choices=[('right', 'Right worker'), ('wrong', 'Wrong worker')], max_length=16)),
                ('task', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='tasks.task')),
                ('workspace', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='workspaces.workspace')),
                ('request', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='decisions', to='supervision.request')),
                ('step', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='decisions', to='supervision.step')),
            ],
            options={
                'ordering': ['created_at'],
            },
        ),
        migrations.CreateModel(
            name='Guess',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('workspace_ids', models.JSONField()),
                ('made_with', models.CharField(max_length=600)),
                ('odds', models.FloatField()),
                ('confidence', models.FloatField()),
                ('was_right', models.BooleanField(null=True)),
                ('decision', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='guesses', to='supervision.decision')),
                ('task', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='tasks.task')),
            ],
            options={
                'indexes': [models.Index(condition=models.Q(('was_right__isnull', False)), fields=['made_with', '-id'], name='checked_guesses')],
            },
        ),
        migrations.CreateModel(
            name='BriefLesson',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('by_kind', models.CharField(choices=[('person', 'Person'), ('supervisor', 'Supervisor'), ('worker', 'Worker'), ('system', 'System')], max_length=16)),
                ('by_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('by_name', models.CharField(max_length=150)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('text', models.TextField()),
                ('source', models.CharField(choices=[('verdict', 'A reviewer blamed the brief'), ('question', 'The worker had to ask'), ('assumption', 'The worker had to assume'), ('instruction', 'Written by hand')], max_length=16)),
                ('status', models.CharField(choices=[('suggested', 'Suggested'), ('active', 'In use'), ('retired', 'Retired')], max_length=16)),
                ('seq', models.PositiveIntegerField(default=0)),
                ('piece', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='lessons', to='supervision.piece')),
            ],
            options={
                'ordering': ['-created_at'],
                'constraints': [models.UniqueConstraint(fields=('piece', 'seq'), name='one_brief_lesson_an_event')],
            },
        ),
        migrations.AddIndex(
            model_name='request',
            index=models.Index(fields=['-created_at'], name='requests_newest'),
        ),
        migrations.AddIndex(
            model_name='request',
            index=models.Index(condition=models.Q(('think_at__isnull', False)), fields=['think_at'], name='requests_to_think_on'),
        ),
        migrations.AddIndex(
            model_name='request',
            index=models.Index(condition=models.Q(('share_hash', ''), _negated=True), fields=['share_hash'], name='shared_requests'),
        ),
        migrations.AddIndex(
            model_name='request',
            index=models.Index(condition=models.Q(('plan_approved_at__isnull', False)), fields=['-plan_approved_at'], name='approved_plans'),
        ),
        migrations.AddConstraint(
            model_name='requestfile',
            constraint=models.UniqueConstraint(fields=('request', 'filename'), name='one_file_a_name'),
        ),
        migrations.AddIndex(
            model_name='sample',
            index=models.Index(fields=['embedded_with'], name='samples_by_model'),
        ),
        migrations.AddIndex(
            model_name='piece',
            index=models.Index(condition=models.Q(('is_brief_tried', True)), fields=['-created_at'], name='tried_briefs'),
        ),
        migrations.AddConstraint(
            model_name='piece',
            constraint=models.UniqueConstraint(condition=models.Q(('replaced_at', None)), fields=('step', 'position'), name='one_piece_an_item'),
        ),
        migrations.AddIndex(
            model_name='decision',
            index=models.Index(fields=['-created_at'], name='decisions_newest'),
        ),
    ]
