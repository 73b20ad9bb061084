import django.db.models.deletion
import django.utils.timezone
import foundation.ids
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='Budget',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('scope', models.CharField(choices=[('account', 'Account'), ('workspace', 'Workspace'), ('request', 'Request')], max_length=16)),
                ('subject_id', foundation.ids.IdField(blank=True, max_length=11)),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='ChatModel',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('source', models.CharField(choices=[('server', 'Server'), ('environment', 'Environment'), ('local', 'Local')], max_length=16)),
                ('name', models.CharField(max_length=500)),
                ('preset', models.CharField(blank=True, max_length=20)),
                ('base_url', models.CharField(blank=True, max_length=500)),
                ('encrypted_key', models.TextField(blank=True)),
                ('environment_hash', models.CharField(blank=True, max_length=64)),
                ('is_default', models.BooleanField(default=False)),
                ('input_price', models.DecimalField(decimal_places=4, max_digits=10, null=True)),
                ('output_price', models.DecimalField(decimal_places=4, max_digits=10, null=True)),
                ('quirks', models.JSONField(default=list)),
                ('state', models.CharField(choices=[('checking', 'Checking'), ('downloading', 'Downloading'), ('ready', 'Ready'), ('faulty', 'Faulty')], default='checking', max_length=16)),
                ('state_note', models.TextField(blank=True)),
                ('revision', models.PositiveIntegerField(default=1)),
                ('busy_until', models.DateTimeField(null=True)),
                ('check_at', models.DateTimeField(null=True)),
                ('path', models.TextField(blank=True)),
                ('downloaded_bytes', models.BigIntegerField(default=0)),
                ('total_bytes', models.BigIntegerField(default=0)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                'ordering': ['created_at'],
                'constraints': [models.UniqueConstraint(condition=models.Q(('is_default', True)), fields=('is_default',), name='one_default_model'), models.UniqueConstraint(condition=models.Q(('source', 'environment')), fields=('source',), name='one_environment_model')],
            },
        ),
        migrations.CreateModel(
            name='Duty',
            fields=[
                ('purpose', models.CharField(choices=[('work', 'Work'), ('learning', 'Learning'), ('routing', 'Routing'), ('planning', 'Planning'), ('judging', 'Judging'), ('check', 'Check')], max_length=16, primary_key=True, serialize=False)),
                ('model', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='duties', to='llm.chatmodel')),
            ],
        ),
        migrations.CreateModel(
            name='ModelCall',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('purpose', models.CharField(choices=[('work', 'Work'), ('learning', 'Learning'), ('routing', 'Routing'), ('planning', 'Planning'), ('judging', 'Judging'), ('check', 'Check')], max_length=16)),
                ('model_name', models.CharField(max_length=500)),
                ('workspace_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('task_id', foundation.ids.IdField(blank=True, db_index=True, max_length=11)),
                ('request_id', foundation.ids.IdField(blank=True, db_index=True, max_length=11)),
                ('input_tokens', models.PositiveBigIntegerField()),
                ('output_tokens', models.PositiveBigIntegerField()),
                ('is_estimated', models.BooleanField()),
                ('cost', models.DecimalField(decimal_places=8, max_digits=18, null=True)),
                ('seconds', models.FloatField()),
                ('failed', models.BooleanField()),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                'indexes': [models.Index(fields=['workspace_id', 'created_at'], name='calls_by_workspace')],
            },
        ),
    ]
