import django.db.models.deletion
import django.utils.timezone
import foundation.ids
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('integrations', '0001_initial'),
        ('supervision', '0001_initial'),
        ('tasks', '0002_token_limit'),
    ]

    operations = [
        migrations.CreateModel(
            name='Supersession',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('by_kind', models.CharField(choices=[('person', 'Person'), ('supervisor', 'Supervisor'), ('worker', 'Worker'), ('submitter', 'Submitter'), ('system', 'System')], max_length=16)),
                ('by_id', foundation.ids.IdField(blank=True, max_length=11)),
                ('by_name', models.CharField(max_length=150)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('role', models.CharField(choices=[('viewer', 'Viewer'), ('reviewer', 'Reviewer'), ('admin', 'Admin')], max_length=16)),
                ('workspace_ids', models.JSONField(null=True)),
                ('request', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='supervision.request')),
                ('task', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='tasks.task')),
            ],
            options={
                'abstract': False,
            },
        ),
    ]
