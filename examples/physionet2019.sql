-- Two small hospital databases from the PhysioNet/CinC Challenge 2019, for docs/tutorial-study.md.
.import --csv rows.csv tidy

create table stays as
select
    cast(ltrim(entity, 'p') as int) as stay, entity,
    max(iif(variable = 'Age', value + 0, null)) as age,
    max(iif(variable = 'Gender', iif(value + 0 = 1, 'male', 'female'), null)) as sex,
    max(iif(variable = 'Unit1', iif(value + 0 = 1, 'medical', 'surgical'), null)) as unit,
    min(time + 0) as admitted,
    max(time + 0) as discharged,
    -- The challenge's label turns to 1 six hours before the onset.
    min(iif(variable = 'SepsisLabel' and value + 0 = 1, time + 6, null)) as onset
from tidy group by entity;

create view readings as
select unit, stay, time + 0 as taken, variable as name, value + 0 as result
from tidy join stays using (entity)
where variable not in ('Age', 'Gender', 'Unit1', 'Unit2', 'HospAdmTime', 'SepsisLabel');

attach 'medical.db' as medical;
create table medical.admissions as
select stay, age, sex, admitted, discharged from stays where unit = 'medical';
create table medical.observations as
select stay, taken, name, result from readings where unit = 'medical';
create table medical.sepsis as
select stay, min(onset, discharged) as onset from stays where unit = 'medical' and onset;

attach 'surgical.db' as surgical;
create table surgical.admissions as
select stay, age, sex, admitted, discharged from stays where unit = 'surgical';
create table surgical.observations as
select stay, taken, name, result from readings where unit = 'surgical';
create table surgical.sepsis as
select stay, min(onset, discharged) as onset from stays where unit = 'surgical' and onset;
