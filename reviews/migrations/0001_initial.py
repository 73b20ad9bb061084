import django.db.models.deletion
import django.utils.timezone
import foundation.ids
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('tasks', '0001_initial'),
        ('workspaces', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Scorecard',
            fields=[
                ('workspace', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, serialize=False, to='workspaces.workspace')),
                ('recent', models.JSONField(default=list)),
            ],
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
        migrations.CreateModel(
            name='Verdict',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('by_kind', models.CharField(choices=[('person', 'Person'), ('supervisor', 'Supervisor'), ('worker', 'Worker'), ('system', 'System')], max_length=16)),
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
                'indexes': [models.Index(fields=['workspace', '-created_at'], name='verdicts_by_workspace'), models.Index(condition=models.Q(('is_first', True), ('undone_at', None)), fields=['workspace', '-created_at'], name='first_verdicts'), models.Index(fields=['by_id', '-created_at'], name='verdicts_by_reviewer'), models.Index(condition=models.Q(('distil_at__isnull', False)), fields=['distil_at'], name='verdicts_to_distil')],
                'constraints': [models.UniqueConstraint(condition=models.Q(('undone_at', None), models.Q(('kind', 'escalate'), _negated=True)), fields=('output',), name='one_standing_verdict')],
            },
        ),
    ]
