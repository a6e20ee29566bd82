{# Repeats the calling query for each entity in assay.yaml, joined by UNION ALL. #}
{% macro for_each_entity() %}
    {% for entity in assay_entities() %}
        {{ caller(entity) }}
        {% if not loop.last %}union all{% endif %}
    {% endfor %}
{% endmacro %}
