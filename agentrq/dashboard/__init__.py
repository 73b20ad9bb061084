"""The pages that span apps: "Needs you", the control room, the welcome page and errors."""
