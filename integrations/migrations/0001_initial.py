import django.db.models.deletion
import django.utils.timezone
import foundation.ids
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('supervision', '0001_initial'),
        ('tasks', '0001_initial'),
        ('workspaces', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Chain',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('started', models.PositiveIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name='Errand',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('by_kind', models.CharField(choices=[('person', 'Person'), ('supervisor', 'Supervisor'), ('worker', 'Worker'), ('submitter', 'Submitter'), ('system', 'System')], max_length=16)),
                ('by_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('by_name', models.CharField(max_length=150)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('reference', models.CharField(blank=True, max_length=200)),
                ('source_url', models.TextField(blank=True)),
                ('metadata', models.JSONField(default=dict)),
                ('kind', models.CharField(choices=[('request', 'A request'), ('task', 'A task for one worker'), ('plan', 'A saved plan')], max_length=16)),
                ('title', models.CharField(max_length=200)),
                ('text', models.TextField(blank=True)),
                ('is_paused', models.BooleanField(default=False)),
                ('updated_at', models.DateTimeField(auto_now=True)),
                ('planning', models.CharField(choices=[('auto', 'Plan if it needs several workers'), ('always', 'Always make a plan'), ('never', 'One worker, no plan')], default='auto', max_length=16)),
                ('criteria', models.TextField(blank=True)),
                ('priority', models.SmallIntegerField(choices=[(-1, 'Low'), (0, 'Normal'), (1, 'High'), (2, 'Urgent')], default=0)),
                ('is_for_person', models.BooleanField(default=False)),
                ('inputs', models.JSONField(default=dict)),
                ('plan', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='supervision.savedplan')),
                ('workspace', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='workspaces.workspace')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Import',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('by_kind', models.CharField(choices=[('person', 'Person'), ('supervisor', 'Supervisor'), ('worker', 'Worker'), ('submitter', 'Submitter'), ('system', 'System')], max_length=16)),
                ('by_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('by_name', models.CharField(max_length=150)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('filename', models.CharField(max_length=200)),
                ('digest', models.CharField(db_index=True, max_length=64)),
                ('encoding', models.CharField(blank=True, max_length=40)),
                ('chosen', models.JSONField(default=dict)),
                ('state', models.CharField(choices=[('draft', 'Not started'), ('running', 'Importing'), ('done', 'Done'), ('stopped', 'Stopped')], default='draft', max_length=16)),
                ('note', models.TextField(blank=True)),
                ('rows', models.PositiveIntegerField(default=0)),
                ('rows_done', models.PositiveIntegerField(default=0)),
                ('due_at', models.DateTimeField(db_index=True, null=True)),
                ('workspace', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='workspaces.workspace')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Presence',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('address', models.TextField(blank=True)),
                ('lease_until', models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name='Channel',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('by_kind', models.CharField(choices=[('person', 'Person'), ('supervisor', 'Supervisor'), ('worker', 'Worker'), ('submitter', 'Submitter'), ('system', 'System')], max_length=16)),
                ('by_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('by_name', models.CharField(max_length=150)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('name', models.CharField(max_length=80)),
                ('encrypted_url', models.TextField()),
                ('destination', models.CharField(max_length=300)),
                ('is_paused', models.BooleanField(default=False)),
                ('problem', models.TextField(blank=True)),
                ('origin', models.TextField()),
                ('busy_until', models.DateTimeField(default=django.utils.timezone.now)),
                ('kinds', models.JSONField(default=list)),
                ('minutes_between', models.PositiveIntegerField(default=5)),
                ('shows_titles', models.BooleanField(default=True)),
                ('told_until', models.DateTimeField(default=django.utils.timezone.now)),
                ('due_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('wants_test', models.BooleanField(default=False)),
                ('failures', models.PositiveIntegerField(default=0)),
                ('sent_at', models.DateTimeField(null=True)),
                ('workspaces', models.ManyToManyField(related_name='+', to='workspaces.workspace')),
            ],
            options={
                'ordering': ['created_at'],
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Delivery',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('event', models.CharField(max_length=32)),
                ('body', models.TextField()),
                ('state', models.CharField(choices=[('pending', 'Waiting'), ('delivered', 'Delivered'), ('failed', 'Given up')], default='pending', max_length=16)),
                ('due_at', models.DateTimeField(null=True)),
                ('failures', models.PositiveSmallIntegerField(default=0)),
                ('created_at', models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ('request', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='supervision.request')),
                ('task', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='tasks.task')),
            ],
            options={
                'ordering': ['-created_at'],
            },
        ),
        migrations.CreateModel(
            name='Attempt',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('status', models.PositiveSmallIntegerField(null=True)),
                ('detail', models.TextField(blank=True)),
                ('seconds', models.FloatField()),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('delivery', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='attempts', to='integrations.delivery')),
            ],
            options={
                'ordering': ['-id'],
            },
        ),
        migrations.CreateModel(
            name='ErrandFile',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('filename', models.CharField(max_length=200)),
                ('mime_type', models.CharField(max_length=200)),
                ('size', models.PositiveIntegerField()),
                ('key', models.CharField(max_length=200)),
                ('errand', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='files', to='integrations.errand')),
                ('stored', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tasks.filecontent')),
            ],
            options={
                'ordering': ['key'],
            },
        ),
        migrations.CreateModel(
            name='Firing',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('by_kind', models.CharField(choices=[('person', 'Person'), ('supervisor', 'Supervisor'), ('worker', 'Worker'), ('submitter', 'Submitter'), ('system', 'System')], max_length=16)),
                ('by_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('by_name', models.CharField(max_length=150)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('source', models.CharField(choices=[('webhook', 'Webhook'), ('approval', 'Approved task'), ('worker', 'Published by a worker'), ('hand', 'By hand')], max_length=16)),
                ('key', models.CharField(blank=True, max_length=64)),
                ('payload', models.TextField(blank=True)),
                ('is_erased', models.BooleanField(default=False)),
                ('is_pruned', models.BooleanField(default=False)),
                ('output', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='tasks.output')),
                ('task', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='tasks.task')),
            ],
        ),
        migrations.CreateModel(
            name='ImportFile',
            fields=[
                ('owner', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to='integrations.import')),
                ('data', models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name='Launch',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('by_kind', models.CharField(choices=[('person', 'Person'), ('supervisor', 'Supervisor'), ('worker', 'Worker'), ('submitter', 'Submitter'), ('system', 'System')], max_length=16)),
                ('by_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('by_name', models.CharField(max_length=150)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('slot', models.DateTimeField(null=True)),
                ('depth', models.PositiveSmallIntegerField(default=0)),
                ('state', models.CharField(choices=[('pending', 'Starting'), ('started', 'Started'), ('waiting', 'Needs input'), ('held', 'Held back'), ('failed', 'Could not start'), ('skipped', 'Skipped')], default='pending', max_length=16)),
                ('note', models.TextField(blank=True)),
                ('chain', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='integrations.chain')),
                ('errand', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='launches', to='integrations.errand')),
                ('firing', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='launches', to='integrations.firing')),
                ('request', models.OneToOneField(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='supervision.request')),
                ('task', models.OneToOneField(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='tasks.task')),
            ],
        ),
        migrations.CreateModel(
            name='Offshoot',
            fields=[
                ('task', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to='tasks.task')),
                ('launch', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='integrations.launch')),
            ],
        ),
        migrations.CreateModel(
            name='StoredAnswer',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(max_length=255)),
                ('fingerprint', models.CharField(blank=True, max_length=64)),
                ('status', models.PositiveSmallIntegerField(default=0)),
                ('body', models.TextField(blank=True)),
                ('subject_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('task_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('created_at', models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ('token', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='workspaces.token')),
            ],
        ),
        migrations.CreateModel(
            name='Trigger',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('by_kind', models.CharField(choices=[('person', 'Person'), ('supervisor', 'Supervisor'), ('worker', 'Worker'), ('submitter', 'Submitter'), ('system', 'System')], max_length=16)),
                ('by_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('by_name', models.CharField(max_length=150)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('name', models.CharField(max_length=80, unique=True)),
                ('description', models.TextField(blank=True)),
                ('is_paused', models.BooleanField(default=False)),
                ('address_hash', models.CharField(blank=True, db_index=True, max_length=64)),
                ('encrypted_secret', models.TextField(blank=True)),
                ('publishers', models.ManyToManyField(related_name='+', to='workspaces.workspace')),
                ('watched', models.ManyToManyField(related_name='+', to='workspaces.workspace')),
            ],
            options={
                'ordering': ['name'],
            },
        ),
        migrations.CreateModel(
            name='Publication',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('by_kind', models.CharField(choices=[('person', 'Person'), ('supervisor', 'Supervisor'), ('worker', 'Worker'), ('submitter', 'Submitter'), ('system', 'System')], max_length=16)),
                ('by_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('by_name', models.CharField(max_length=150)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('seq', models.PositiveIntegerField(default=0)),
                ('payload', models.TextField(blank=True)),
                ('run', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='tasks.run')),
                ('task', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='tasks.task')),
                ('trigger', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='integrations.trigger')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.AddField(
            model_name='firing',
            name='trigger',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='firings', to='integrations.trigger'),
        ),
        migrations.AddField(
            model_name='errand',
            name='event',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='integrations.trigger'),
        ),
        migrations.CreateModel(
            name='Webhook',
            fields=[
                ('id', foundation.ids.IdField(default=foundation.ids.new_id, editable=False, max_length=11, primary_key=True, serialize=False)),
                ('by_kind', models.CharField(choices=[('person', 'Person'), ('supervisor', 'Supervisor'), ('worker', 'Worker'), ('submitter', 'Submitter'), ('system', 'System')], max_length=16)),
                ('by_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('by_name', models.CharField(max_length=150)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('name', models.CharField(max_length=80)),
                ('encrypted_url', models.TextField()),
                ('destination', models.CharField(max_length=300)),
                ('is_paused', models.BooleanField(default=False)),
                ('problem', models.TextField(blank=True)),
                ('origin', models.TextField()),
                ('busy_until', models.DateTimeField(default=django.utils.timezone.now)),
                ('events', models.JSONField(default=list)),
                ('encrypted_secret', models.TextField()),
                ('workspaces', models.ManyToManyField(related_name='+', to='workspaces.workspace')),
            ],
            options={
                'ordering': ['created_at'],
                'abstract': False,
            },
        ),
        migrations.AddField(
            model_name='delivery',
            name='webhook',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='deliveries', to='integrations.webhook'),
        ),
        migrations.CreateModel(
            name='Schedule',
            fields=[
                ('errand_ptr', models.OneToOneField(auto_created=True, on_delete=django.db.models.deletion.CASCADE, parent_link=True, primary_key=True, serialize=False, to='integrations.errand')),
                ('cron', models.CharField(blank=True, max_length=100)),
                ('once_at', models.DateTimeField(null=True)),
                ('zone', models.CharField(max_length=64)),
                ('next_at', models.DateTimeField(null=True)),
            ],
            options={
                'indexes': [models.Index(condition=models.Q(('next_at__isnull', False)), fields=['next_at'], name='schedules_due')],
            },
            bases=('integrations.errand',),
        ),
        migrations.CreateModel(
            name='Subscription',
            fields=[
                ('errand_ptr', models.OneToOneField(auto_created=True, on_delete=django.db.models.deletion.CASCADE, parent_link=True, primary_key=True, serialize=False, to='integrations.errand')),
                ('trigger', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='subscriptions', to='integrations.trigger')),
            ],
            options={
                'abstract': False,
            },
            bases=('integrations.errand',),
        ),
        migrations.AddIndex(
            model_name='launch',
            index=models.Index(fields=['errand', '-created_at'], name='launches_newest'),
        ),
        migrations.AddIndex(
            model_name='launch',
            index=models.Index(fields=['state', 'created_at'], name='launches_by_state'),
        ),
        migrations.AddConstraint(
            model_name='launch',
            constraint=models.UniqueConstraint(fields=('errand', 'slot'), name='one_launch_a_slot'),
        ),
        migrations.AddConstraint(
            model_name='storedanswer',
            constraint=models.UniqueConstraint(fields=('token', 'key'), name='one_answer_a_key'),
        ),
        migrations.AddIndex(
            model_name='firing',
            index=models.Index(fields=['trigger', '-created_at'], name='firings_newest'),
        ),
        migrations.AddIndex(
            model_name='firing',
            index=models.Index(condition=models.Q(('is_pruned', False)), fields=['created_at'], name='firings_whole'),
        ),
        migrations.AddConstraint(
            model_name='firing',
            constraint=models.UniqueConstraint(condition=models.Q(('key', ''), _negated=True), fields=('trigger', 'key'), name='one_firing_a_key'),
        ),
        migrations.AddIndex(
            model_name='delivery',
            index=models.Index(fields=['webhook', '-created_at'], name='deliveries_newest'),
        ),
        migrations.AddIndex(
            model_name='delivery',
            index=models.Index(fields=['webhook', 'state', '-created_at'], name='deliveries_by_state'),
        ),
        migrations.AddIndex(
            model_name='delivery',
            index=models.Index(condition=models.Q(('due_at__isnull', False)), fields=['due_at'], name='deliveries_due'),
        ),
    ]
