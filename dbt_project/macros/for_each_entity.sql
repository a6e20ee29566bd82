{# Repeats the calling query for each entity in assay.yaml, joined by UNION ALL. With none, no rows. #}
{% macro for_each_entity() %}
    {% for entity in assay_entities() %}
        {{ caller(entity) }}
        {% if not loop.last %}union all{% endif %}
    {% else %}
        select null::varchar as entity, null::varchar as mdm_id, null::varchar as display_name where false
    {% endfor %}
{% endmacro %}
