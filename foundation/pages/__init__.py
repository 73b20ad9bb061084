"""What all pages share: responses, paging, forms, filters, Markdown and charts."""
