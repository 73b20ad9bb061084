import django.db.models.deletion
import django.utils.timezone
import foundation.ids
from decimal import Decimal
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='Reservation',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('workspace_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('budget_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('tokens', models.PositiveBigIntegerField()),
                ('dollars', models.DecimalField(decimal_places=8, max_digits=20)),
                ('lease_until', models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name='Budget',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('scope', models.CharField(choices=[('account', 'Account'), ('workspace', 'Workspace'), ('request', 'Request'), ('new_requests', 'New Requests')], max_length=16)),
                ('subject_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('owner_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('token_limit', models.PositiveBigIntegerField(null=True)),
                ('dollar_limit', models.DecimalField(decimal_places=4, max_digits=13, null=True)),
                ('counted_until', models.DateTimeField(null=True)),
                ('counted_tokens', models.PositiveBigIntegerField(default=0)),
                ('counted_dollars', models.DecimalField(decimal_places=8, default=Decimal('0'), max_digits=20)),
                ('counted_unpriced', models.PositiveBigIntegerField(default=0)),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('scope', 'subject_id'), name='one_budget_a_subject')],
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
                ('purpose', models.CharField(choices=[('work', 'Work'), ('learning', 'Learning'), ('routing', 'Routing'), ('planning', 'Planning'), ('judging', 'Judging'), ('replay', 'Replay'), ('check', 'Check')], max_length=16, primary_key=True, serialize=False)),
                ('model', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='duties', to='llm.chatmodel')),
            ],
        ),
        migrations.CreateModel(
            name='ModelCall',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('purpose', models.CharField(choices=[('work', 'Work'), ('learning', 'Learning'), ('routing', 'Routing'), ('planning', 'Planning'), ('judging', 'Judging'), ('replay', 'Replay'), ('check', 'Check')], max_length=16)),
                ('model_name', models.CharField(max_length=500)),
                ('workspace_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('task_id', foundation.ids.IdField(blank=True, db_index=True, max_length=11)),
                ('request_id', foundation.ids.IdField(blank=True, db_index=True, max_length=11)),
                ('budget_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('input_tokens', models.PositiveBigIntegerField()),
                ('output_tokens', models.PositiveBigIntegerField()),
                ('is_estimated', models.BooleanField()),
                ('cost', models.DecimalField(decimal_places=8, max_digits=18, null=True)),
                ('seconds', models.FloatField()),
                ('failed', models.BooleanField()),
                ('cut_at', models.PositiveIntegerField(default=0)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                'indexes': [models.Index(fields=['workspace_id', 'created_at'], name='calls_by_workspace'), models.Index(fields=['budget_id', 'created_at'], name='calls_by_budget'), models.Index(fields=['created_at'], name='calls_by_time')],
            },
        ),
        migrations.CreateModel(
            name='BudgetWait',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('purpose', models.CharField(choices=[('work', 'Work'), ('learning', 'Learning'), ('routing', 'Routing'), ('planning', 'Planning'), ('judging', 'Judging'), ('replay', 'Replay'), ('check', 'Check')], max_length=16)),
                ('workspace_id', foundation.ids.IdField(blank=True, db_index=True, max_length=11)),
                ('task_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('request_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('request_budget_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('input_tokens', models.PositiveBigIntegerField()),
                ('least_output', models.PositiveBigIntegerField()),
                ('most_output', models.PositiveBigIntegerField()),
                ('least_dollars', models.DecimalField(decimal_places=8, max_digits=20)),
                ('is_exhausted', models.BooleanField()),
                ('reason', models.TextField()),
                ('asked_at', models.DateTimeField()),
                ('check_at', models.DateTimeField()),
                ('budget', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='llm.budget')),
                ('model', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='llm.chatmodel')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('task_id', 'request_id', 'workspace_id', 'purpose'), name='one_wait_a_caller')],
            },
        ),
    ]
