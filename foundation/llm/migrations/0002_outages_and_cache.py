from decimal import Decimal
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('llm', '0001_initial'),
    ]

    operations = [
        migrations.AddField(
            model_name='chatmodel',
            name='cached_price',
            field=models.DecimalField(decimal_places=4, max_digits=10, null=True),
        ),
        migrations.AddField(
            model_name='chatmodel',
            name='failed_calls',
            field=models.PositiveIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name='chatmodel',
            name='is_down',
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name='modelcall',
            name='cached_tokens',
            field=models.PositiveBigIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name='modelcall',
            name='saved',
            field=models.DecimalField(db_default=Decimal('0'), decimal_places=8, default=Decimal('0'), max_digits=18),
        ),
    ]
