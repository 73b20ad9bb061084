from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('tasks', '0001_initial'),
    ]

    operations = [
        migrations.AddField(
            model_name='run',
            name='is_fallback',
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name='task',
            name='tokens',
            field=models.PositiveBigIntegerField(db_default=0, default=0),
        ),
        migrations.AlterField(
            model_name='task',
            name='waiting_for',
            field=models.CharField(blank=True, choices=[('answer', 'Answer'), ('model', 'Model'), ('person', 'Person'), ('budget', 'Budget'), ('permission', 'Permission'), ('go_ahead', 'Go Ahead')], max_length=16),
        ),
    ]
