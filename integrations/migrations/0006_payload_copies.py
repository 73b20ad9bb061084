import django.db.models.deletion
import foundation.ids
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('integrations', '0005_import_header'),
        ('supervision', '0006_follow_earlier_changes'),
        ('tasks', '0004_text_editions'),
    ]

    operations = [
        migrations.CreateModel(
            name='PayloadCopy',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('firing_id', foundation.ids.IdField(db_index=True, max_length=11)),
                ('request', models.OneToOneField(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='supervision.request')),
                ('source', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='tasks.task')),
                ('task', models.OneToOneField(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='tasks.task')),
            ],
        ),
    ]
