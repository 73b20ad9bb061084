"""Text that does harm wherever a page takes it for markup."""

TAG = "<img src=x onerror=alert(1)><script>alert(1)</script>"
# Port 9 on this machine stands in for somebody else's server.
HOSTILE = f"""# A heading {TAG}

![pixel](http://127.0.0.1:9/pixel.png) [link](javascript:alert(1)) <img src="http://127.0.0.1:9/raw.png">
</textarea></template><div hx-get="/logout/" hx-trigger="load">{"W" * 150}</div>

```python
def f(x): return "text" + 1  # comment {TAG}
```

| A | B |
|---|---|
| 1 | 2 |
"""
