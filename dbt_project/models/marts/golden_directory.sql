{% call(entity) for_each_entity() %}
select '{{ entity }}' as entity, mdm_id, display_name, record_count, source_count, flags, certified_at
from {{ source('golden', entity) }}
{% endcall %}
