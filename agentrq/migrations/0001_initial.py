from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='Heartbeat',
            fields=[
                ('process', models.CharField(max_length=300, primary_key=True, serialize=False)),
                ('version', models.CharField(max_length=40)),
                ('seen_at', models.DateTimeField()),
            ],
        ),
    ]
