from django import template

from supervision.heirs import visible_heir

register = template.Library()
register.filter("heir", visible_heir)
