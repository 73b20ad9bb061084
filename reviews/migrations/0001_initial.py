import django.db.models.deletion
import django.utils.timezone
import foundation.ids
from decimal import Decimal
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
            name='Autonomy',
            fields=[
                ('workspace', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, serialize=False, to='workspaces.workspace')),
                ('threshold', models.PositiveSmallIntegerField(default=90)),
                ('counts_from', models.DateTimeField()),
                ('notice', models.CharField(blank=True, choices=[('offer', 'Offer'), ('ended', 'Ended')], max_length=16)),
                ('is_declined', models.BooleanField(default=False)),
                ('approved', models.PositiveIntegerField(default=0)),
                ('reviewed', models.PositiveIntegerField(default=0)),
                ('started_at', models.DateTimeField(null=True)),
                ('started_by', models.CharField(blank=True, max_length=150)),
                ('ended_at', models.DateTimeField(null=True)),
                ('ended_because', models.TextField(blank=True)),
                ('mission_version', models.PositiveIntegerField()),
                ('runner', models.CharField(max_length=16)),
                ('model_name', models.CharField(blank=True, max_length=500)),
                ('model_url', models.CharField(blank=True, max_length=500)),
                ('shape_kind', models.CharField(max_length=16)),
                ('shape_spec', models.TextField(blank=True)),
                ('review_policy', models.CharField(max_length=16)),
            ],
        ),
        migrations.CreateModel(
            name='Scorecard',
            fields=[
                ('workspace', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, serialize=False, to='workspaces.workspace')),
                ('recent', models.JSONField(default=list)),
            ],
        ),
        migrations.CreateModel(
            name='Batch',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('by_kind', models.CharField(choices=[('person', 'Person'), ('supervisor', 'Supervisor'), ('worker', 'Worker'), ('submitter', 'Submitter'), ('system', 'System')], max_length=16)),
                ('by_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('by_name', models.CharField(max_length=150)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('kind', models.CharField(choices=[('approve', 'Approved'), ('edit', 'Edited and approved'), ('revise', 'Sent back'), ('reject', 'Rejected'), ('escalate', 'Escalated')], max_length=16)),
                ('verdict_ids', models.JSONField(default=list)),
                ('left_out', models.JSONField(default=list)),
            ],
            options={
                'ordering': ['-created_at'],
                'indexes': [models.Index(fields=['by_id', '-created_at'], name='batches_by_reviewer')],
            },
        ),
        migrations.CreateModel(
            name='Replay',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('by_kind', models.CharField(choices=[('person', 'Person'), ('supervisor', 'Supervisor'), ('worker', 'Worker'), ('submitter', 'Submitter'), ('system', 'System')], max_length=16)),
                ('by_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('by_name', models.CharField(max_length=150)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('shape_kind', models.CharField(choices=[('text', 'Free text'), ('choice', 'One of a list'), ('json', 'JSON that fits a schema')], max_length=16)),
                ('shape_spec', models.TextField(blank=True)),
                ('is_stand_in', models.BooleanField(default=False)),
                ('task_count', models.PositiveIntegerField()),
                ('judge_name', models.CharField(blank=True, max_length=500)),
                ('why_unjudged', models.TextField(blank=True)),
                ('judge_strikes', models.PositiveSmallIntegerField(default=0)),
                ('state', models.CharField(choices=[('running', 'Running'), ('finished', 'Finished'), ('cancelled', 'Cancelled')], default='running', max_length=16)),
                ('resume_at', models.DateTimeField(null=True)),
                ('ended_at', models.DateTimeField(null=True)),
                ('judge', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='llm.chatmodel')),
                ('mission', models.ForeignKey(on_delete=django.db.models.deletion.RESTRICT, related_name='+', to='workspaces.mission')),
                ('workspace', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='replays', to='workspaces.workspace')),
            ],
            options={
                'ordering': ['-created_at'],
            },
        ),
        migrations.CreateModel(
            name='Screening',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('outcome', models.CharField(choices=[('passed', 'Passed'), ('reopened', 'Reopened'), ('drawn', 'Drawn'), ('unfamiliar', 'Unfamiliar'), ('held', 'Held')], max_length=16)),
                ('weight', models.FloatField(default=1)),
                ('was_approved', models.BooleanField(null=True)),
                ('is_by_person', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('task', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='screening', to='tasks.task')),
                ('workspace', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='workspaces.workspace')),
            ],
        ),
        migrations.CreateModel(
            name='SetupChange',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(choices=[('model', 'Model'), ('runner', 'Runner'), ('shape', 'Shape'), ('policy', 'Policy')], max_length=16)),
                ('text', models.TextField()),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('workspace', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='setup_changes', to='workspaces.workspace')),
            ],
        ),
        migrations.CreateModel(
            name='Variant',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('position', models.PositiveSmallIntegerField()),
                ('kind', models.CharField(choices=[('baseline', 'Present setup'), ('no_memory', 'Without memory'), ('no_lesson', 'Without one lesson'), ('mission', 'Draft mission'), ('model', 'Another model')], max_length=16)),
                ('model_name', models.CharField(max_length=500)),
                ('model_mark', models.CharField(max_length=64)),
                ('draft_mission', models.TextField(blank=True)),
                ('strikes', models.PositiveSmallIntegerField(default=0)),
                ('adopted_at', models.DateTimeField(null=True)),
                ('adopted_by', models.CharField(blank=True, max_length=150)),
                ('lesson', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='workspaces.memoryversion')),
                ('model', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='llm.chatmodel')),
                ('replay', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='variants', to='reviews.replay')),
            ],
            options={
                'ordering': ['position'],
            },
        ),
        migrations.CreateModel(
            name='Trial',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('state', models.CharField(choices=[('pending', 'Pending'), ('answered', 'Answered'), ('done', 'Done'), ('failed', 'Failed'), ('skipped', 'Skipped')], default='pending', max_length=16)),
                ('due_at', models.DateTimeField(null=True)),
                ('claims', models.PositiveIntegerField(default=0)),
                ('attempts', models.PositiveSmallIntegerField(default=0)),
                ('output', models.TextField(blank=True)),
                ('ending', models.CharField(blank=True, max_length=16)),
                ('note', models.TextField(blank=True)),
                ('checks', models.JSONField(default=list)),
                ('closeness', models.FloatField(null=True)),
                ('criteria_met', models.FloatField(null=True)),
                ('tokens', models.PositiveBigIntegerField(default=0)),
                ('cost', models.DecimalField(decimal_places=8, max_digits=18, null=True)),
                ('seconds', models.FloatField(default=0)),
                ('spent_calls', models.PositiveIntegerField(default=0)),
                ('spent_tokens', models.PositiveBigIntegerField(default=0)),
                ('spent_dollars', models.DecimalField(decimal_places=8, default=Decimal('0'), max_digits=18)),
                ('unpriced_calls', models.PositiveIntegerField(default=0)),
                ('approved', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='tasks.output')),
                ('replay', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='trials', to='reviews.replay')),
                ('task', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='trials', to='tasks.task')),
                ('variant', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='trials', to='reviews.variant')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Verdict',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('by_kind', models.CharField(choices=[('person', 'Person'), ('supervisor', 'Supervisor'), ('worker', 'Worker'), ('submitter', 'Submitter'), ('system', 'System')], max_length=16)),
                ('by_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('by_name', models.CharField(max_length=150)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('kind', models.CharField(choices=[('approve', 'Approved'), ('edit', 'Edited and approved'), ('revise', 'Sent back'), ('reject', 'Rejected'), ('escalate', 'Escalated')], max_length=16)),
                ('cause', models.CharField(choices=[('worker', 'Worker'), ('brief', 'Brief'), ('wrong_worker', 'Wrong Worker')], default='worker', max_length=16)),
                ('note', models.TextField(blank=True)),
                ('this_task_only', models.BooleanField(default=False)),
                ('seq', models.PositiveIntegerField()),
                ('undone_at', models.DateTimeField(null=True)),
                ('is_first', models.BooleanField(default=False)),
                ('worked_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('edit_size', models.FloatField(null=True)),
                ('distil_at', models.DateTimeField(null=True)),
                ('distil_attempts', models.PositiveSmallIntegerField(default=0)),
                ('distil_note', models.CharField(blank=True, max_length=200)),
                ('changes', models.ManyToManyField(related_name='verdicts', to='workspaces.memorychange')),
                ('edited_output', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='tasks.output')),
                ('output', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='verdicts', to='tasks.output')),
                ('task', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='verdicts', to='tasks.task')),
                ('workspace', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='verdicts', to='workspaces.workspace')),
            ],
            options={
                'ordering': ['-created_at'],
            },
        ),
        migrations.CreateModel(
            name='Assessment',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('outcome', models.CharField(choices=[('passed', 'The supervisor found every check met.'), ('failed', 'The supervisor found fault with this.'), ('unsure', 'The supervisor is unsure.'), ('unchecked', 'The supervisor could not check this.')], max_length=16)),
                ('reason', models.TextField(blank=True)),
                ('checks', models.JSONField(default=list)),
                ('model_name', models.CharField(blank=True, max_length=500)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('output', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='assessment', to='tasks.output')),
                ('workspace', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='assessments', to='workspaces.workspace')),
            ],
            options={
                'indexes': [models.Index(fields=['workspace', '-created_at'], name='assessments_by_workspace'), models.Index(fields=['-created_at'], name='assessments_newest')],
            },
        ),
        migrations.AddIndex(
            model_name='replay',
            index=models.Index(fields=['workspace', '-created_at'], name='replays_by_workspace'),
        ),
        migrations.AddConstraint(
            model_name='replay',
            constraint=models.UniqueConstraint(condition=models.Q(('state', 'running')), fields=('workspace',), name='one_running_replay'),
        ),
        migrations.AddIndex(
            model_name='screening',
            index=models.Index(fields=['workspace', 'created_at'], name='screenings_by_time'),
        ),
        migrations.AddIndex(
            model_name='screening',
            index=models.Index(fields=['workspace', 'outcome', 'created_at'], name='screenings_by_outcome'),
        ),
        migrations.AddIndex(
            model_name='trial',
            index=models.Index(condition=models.Q(('due_at__isnull', False)), fields=['due_at'], name='trials_due'),
        ),
        migrations.AddConstraint(
            model_name='trial',
            constraint=models.UniqueConstraint(fields=('variant', 'task'), name='one_trial_a_task'),
        ),
        migrations.AddIndex(
            model_name='verdict',
            index=models.Index(fields=['workspace', '-created_at'], name='verdicts_by_workspace'),
        ),
        migrations.AddIndex(
            model_name='verdict',
            index=models.Index(fields=['-created_at'], name='verdicts_newest'),
        ),
        migrations.AddIndex(
            model_name='verdict',
            index=models.Index(condition=models.Q(('by_id', 'supervisor')), fields=['workspace', '-created_at'], name='automatic_verdicts'),
        ),
        migrations.AddIndex(
            model_name='verdict',
            index=models.Index(condition=models.Q(('by_id', 'supervisor'), _negated=True), fields=['workspace', '-created_at'], name='deliberate_verdicts'),
        ),
        migrations.AddIndex(
            model_name='verdict',
            index=models.Index(condition=models.Q(('is_first', True), ('undone_at', None)), fields=['workspace', '-created_at'], name='first_verdicts'),
        ),
        migrations.AddIndex(
            model_name='verdict',
            index=models.Index(condition=models.Q(('is_first', True), ('undone_at', None)), fields=['workspace', 'worked_at'], name='first_verdicts_by_work'),
        ),
        migrations.AddIndex(
            model_name='verdict',
            index=models.Index(fields=['by_id', '-created_at'], name='verdicts_by_reviewer'),
        ),
        migrations.AddIndex(
            model_name='verdict',
            index=models.Index(condition=models.Q(('distil_at__isnull', False)), fields=['distil_at'], name='verdicts_to_distil'),
        ),
        migrations.AddConstraint(
            model_name='verdict',
            constraint=models.UniqueConstraint(condition=models.Q(('undone_at', None), models.Q(('kind', 'escalate'), _negated=True)), fields=('output',), name='one_standing_verdict'),
        ),
    ]
