-- Golden ids add up the payments to a vendor that the ledger knows under two numbers.
select
    vendor.mdm_id as vendor_id,
    vendor.display_name as vendor_name,
    count(*) as payments,
    sum(ledger.amount) as total_amount,
    count(distinct approver.mdm_id) as approvers,
    max(ledger.posted_on) as last_paid_on
from {{ source('finance', 'ledger') }} as ledger
inner join {{ source('crosswalk', 'vendor') }} as account
    on account.source = 'finance.vendors' and account.source_id = ledger.vendor_no
inner join {{ source('golden', 'vendor') }} as vendor
    on vendor.mdm_id = account.mdm_id
left join {{ source('crosswalk', 'person') }} as approver
    on approver.source = 'finance.claimants' and approver.source_id = ledger.approved_by
where ledger.counterparty_country = 'XZ'
group by vendor.mdm_id, vendor.display_name
