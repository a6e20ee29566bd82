{% call(entity) for_each_entity() %}
select
    '{{ entity }}' as entity,
    crosswalk.source,
    count(*) as records,
    count(distinct crosswalk.mdm_id) as golden_records,
    count(*) filter (where golden.source_count > 1) as records_known_elsewhere,
    count(*) filter (where crosswalk.mdm_id is null) as records_rejected
from {{ source('crosswalk', entity) }} as crosswalk
left join {{ source('golden', entity) }} as golden on golden.mdm_id = crosswalk.mdm_id
group by crosswalk.source
{% endcall %}
