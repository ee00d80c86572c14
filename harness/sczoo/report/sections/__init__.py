"""Each module here is a section of the report, found by scanning.

It defines `ORDER`, its place on the page, and `section(data: ReportData) -> Section | None`,
which reads stored runs only and returns None where it has nothing to say.
"""
