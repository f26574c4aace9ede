from prometheus_client.parser import text_string_to_metric_families


def total(text, name, **labels):
    """The sum of the scraped samples with these labels, or None if there are none."""
    values = [
        sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name == name and sample.labels.items() >= labels.items()
    ]
    return sum(values) if values else None
