val: images
names: [cat, dog]
